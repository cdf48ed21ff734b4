#include "changes/patch.hpp"

#include "base/encoding.hpp"
#include "changes/line_diff.hpp"
#include "sys/file.hpp"

namespace sandtrap {
namespace {

// git apply takes no patch of a gigabyte.
constexpr off_t kLargestInPatch = off_t{512} << 20U;

/// One side of a change. Only a text or a link is held in memory.
struct Version {
  std::string mode;  ///< Empty where the side has no file.
  Fd file;
  off_t size = 0;
  std::optional<std::string> text = "";

  [[nodiscard]] bool exists() const { return !mode.empty(); }
};

std::string git_mode(const std::optional<sys::FileStatus>& status) {
  if (!status || (!S_ISLNK(status->st_mode) && !S_ISREG(status->st_mode))) return "";
  if (S_ISLNK(status->st_mode)) return "120000";
  return (status->st_mode & S_IXUSR) != 0 ? "100755" : "100644";
}

Result<Version> read_version(int root, const std::string& path,
                             const std::optional<sys::FileStatus>& status) {
  Version version{git_mode(status), Fd()};
  if (!status || !version.exists()) return version;
  const Fd parent = TRY(open_parent(root, path));
  if (S_ISLNK(status->st_mode)) {
    version.text = TRY(sys::read_link(parent.get(), name_part(path)));
    return version;
  }
  version.file = TRY(sys::open_regular(parent.get(), name_part(path)));
  version.size = TRY(sys::status_of(version.file.get())).st_size;
  version.text.reset();
  if (version.size > kLargestInPatch) return version;
  // Most binary files give themselves away at once, and need not be read.
  constexpr std::size_t kHead = 8000;
  std::string text = TRY(sys::read_up_to(version.file.get(), kHead));
  if (text.find('\0') != std::string::npos) return version;
  if (text.size() == kHead) {
    text.reserve(static_cast<std::size_t>(version.size));
    TRY(sys::read_in_pieces(version.file.get(), [&](std::string_view piece) -> Result<> {
      text.append(piece);
      return text.size() <= kLargestInPatch ? Result<>() : fail_with_errno(EFBIG, "read " + path);
    }));
  }
  if (text.find('\0') == std::string::npos) version.text = std::move(text);
  return version;
}

std::string header(const std::string& path, const Version& before, const Version& after) {
  std::string text =
      formatted("diff --git {} {}\n", quoted_path("a/" + path), quoted_path("b/" + path));
  if (!before.exists()) return text + formatted("new file mode {}\n", after.mode);
  if (!after.exists()) return text + formatted("deleted file mode {}\n", before.mode);
  if (before.mode == after.mode) return text;
  return text + formatted("old mode {}\nnew mode {}\n", before.mode, after.mode);
}

std::string label(const char* side, const std::string& path, const Version& version) {
  if (!version.exists()) return "/dev/null";
  // The tab tells a name that ends in a space from one that does not.
  return quoted_path(side + path) + (path.find(' ') == std::string::npos ? "" : "\t");
}

Result<> write_versions(const std::string& path, const Version& before, const Version& after,
                        PatchFormat format, const TextSink& sink) {
  const std::string labels =
      formatted("--- {}\n+++ {}\n", label("a/", path, before), label("b/", path, after));
  if (before.text && after.text) {
    const std::string hunks = unified_hunks(*before.text, *after.text);
    if (hunks.empty() && before.mode == after.mode) return {};
    return sink(header(path, before, after) + (hunks.empty() ? "" : labels + hunks));
  }
  if (format.binary == BinaryFiles::named_only ||
      std::max(before.size, after.size) > kLargestInPatch) {
    return sink(formatted("{}Binary files {} and {} differ\n", header(path, before, after),
                          trim(label("a/", path, before)), trim(label("b/", path, after))));
  }
  const std::string old_name = TRY(blob_name(before.file.get(), format.hash));
  const std::string new_name = TRY(blob_name(after.file.get(), format.hash));
  if (old_name == new_name)
    return before.mode == after.mode ? Result<>() : sink(header(path, before, after));
  TRY(sink(formatted("{}index {}..{}\nGIT binary patch\n", header(path, before, after), old_name,
                     new_name)));
  return write_literal_hunk(after.file.get(), sink);
}

}  // namespace

bool fits_a_patch(const Change& change) {
  if (git_mode(change.before).empty() && git_mode(change.after).empty()) return false;
  if (!change.before || !change.after) return true;
  return git_mode(change.before) != git_mode(change.after) ||
         ((change.before->st_mode ^ change.after->st_mode) & ACCESSPERMS) == 0;
}

Result<> write_patch(const Layer& layer, const Change& change, PatchFormat format,
                     const TextSink& sink) {
  const Version before = TRY(read_version(layer.host.get(), change.path, change.before));
  const Version after = TRY(read_version(layer.files.get(), change.path, change.after));
  if (!before.exists() && !after.exists()) return {};
  const std::string path = layer.tree.shown_prefix + change.path;
  if (before.exists() && after.exists() &&
      static_cast<bool>(before.file) != static_cast<bool>(after.file)) {
    TRY(write_versions(path, before, {}, format, sink));
    return write_versions(path, {}, after, format, sink);
  }
  return write_versions(path, before, after, format, sink);
}

Result<LineCounts> count_lines(const Layer& layer, const Change& change) {
  const Version before = TRY(read_version(layer.host.get(), change.path, change.before));
  const Version after = TRY(read_version(layer.files.get(), change.path, change.after));
  if (!before.text || !after.text) return LineCounts{.is_binary = true};
  const std::string hunks = unified_hunks(*before.text, *after.text);
  LineCounts counts;
  for (const std::string_view line : split(hunks, '\n')) {
    if (line.starts_with('+')) ++counts.added;
    if (line.starts_with('-')) ++counts.deleted;
  }
  return counts;
}

std::string quoted_path(const std::string& path) {
  if (printable(path) == path && path.find_first_of("\"\\\t\n") == std::string::npos) return path;
  std::string quoted = "\"";
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || byte > '~') {
      quoted += formatted("\\{:03o}", byte);
    } else {
      quoted.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
    }
  }
  return quoted + '"';
}

}  // namespace sandtrap
