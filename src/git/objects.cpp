// The layout of an .idx file is that of gitformat-pack(5).
#include "git/objects.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "git/bytes.hpp"

namespace sandtrap::git {
namespace {

/// The raw names, in order and end to end.
std::optional<std::string> raw_names_in(std::string_view bytes, Hash hash) {
  ByteReader reader(bytes);
  const bool is_version_1 = !bytes.starts_with("\377tOc");
  if (!is_version_1 && (reader.bytes(4).empty() || reader.number(4) != 2)) return std::nullopt;
  std::array<std::uint32_t, 256> up_to_first_byte{};
  for (std::uint32_t& count : up_to_first_byte) count = reader.number(4);
  if (!std::ranges::is_sorted(up_to_first_byte)) return std::nullopt;

  const std::size_t count = up_to_first_byte.back();
  std::string names;
  std::string_view previous;
  for (std::size_t position = 0; position < count; ++position) {
    if (is_version_1) reader.bytes(4);
    const std::string_view name = reader.bytes(size_of(hash));
    if (reader.ran_out() || name < previous) return std::nullopt;
    const auto first = static_cast<std::uint8_t>(name.front());
    if (position >= up_to_first_byte.at(first) ||
        (first > 0 && position < up_to_first_byte.at(first - 1U))) {
      return std::nullopt;
    }
    names += name;
    previous = name;
  }
  if (!is_version_1) reader.bytes(count * 8);  // A CRC and an offset for each.
  reader.bytes(2 * size_of(hash));             // The checksums of the pack and of this file.
  const std::size_t room_for_large_offsets = is_version_1 ? 0 : count * 8;
  if (reader.ran_out() || reader.rest().size() > room_for_large_offsets) return std::nullopt;
  return names;
}

bool has_raw_name(std::string_view names, std::string_view name) {
  const auto name_at = [&](std::size_t index) {
    return names.substr(index * name.size(), name.size());
  };
  return std::ranges::binary_search(std::views::iota(std::size_t{0}, names.size() / name.size()),
                                    name, {}, name_at);
}

}  // namespace

std::optional<Strings> names_in_pack_index(std::string_view bytes, Hash hash) {
  const auto raw = raw_names_in(bytes, hash);
  if (!raw) return std::nullopt;
  Strings names;
  for (ByteReader reader(*raw); !reader.at_end();) {
    names.push_back(to_hex(reader.bytes(size_of(hash))));
  }
  return names;
}

PackedObjects PackedObjects::of(const Files& git_directory, Hash hash) {
  constexpr std::string_view kSuffix = ".idx";
  const std::string directory = "objects/pack";
  const Strings listed = git_directory.list(directory);
  const std::set<std::string> paths(listed.begin(), listed.end());
  PackedObjects objects;
  objects.hash_ = hash;
  for (const std::string& path : paths) {
    if (!path.ends_with(kSuffix) || path.rfind('/') != directory.size() ||
        !paths.contains(path.substr(0, path.size() - kSuffix.size()) + ".pack")) {
      continue;
    }
    if (auto names = raw_names_in(git_directory.read(path).value_or(""), hash)) {
      objects.names_by_pack_.push_back(std::move(*names));
    }
  }
  return objects;
}

bool PackedObjects::contains(std::string_view name) const {
  if (!is_object_name(name, hash_)) return false;
  const std::string raw = from_hex(name);
  return std::ranges::any_of(names_by_pack_,
                             [&](const std::string& names) { return has_raw_name(names, raw); });
}

}  // namespace sandtrap::git
