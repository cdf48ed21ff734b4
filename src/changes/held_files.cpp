#include "changes/held_files.hpp"

#include "sys/file.hpp"

namespace sandtrap {

HeldFiles::HeldFiles(const git::Repository& repository) {
  hold_directory(repository.git_directory);
  if (repository.common_directory != repository.git_directory)
    hold_directory(repository.common_directory);
  hold_submodules(repository.git_directory / "modules");
}

void HeldFiles::hold_directory(const HostPath& git_directory) {
  constexpr std::size_t kMostHeld = 48;
  const auto directory =
      sys::open_without_links(AT_FDCWD, git_directory.str(), O_PATH | O_DIRECTORY);
  if (!directory) return;
  Strings names{"HEAD", "index", "packed-refs"};
  for (const std::string& table :
       sys::list_directory(directory->get(), "reftable", kMostHeld).value_or(Strings())) {
    names.push_back("reftable/" + table);
  }
  if (files_.size() + names.size() > kMostHeld) return;
  for (const std::string& name : names) {
    // Only a place, since opening a device or a FIFO has effects.
    auto file = sys::open_beneath(directory->get(), name, O_PATH);
    if (!file && file.error().errno_value != ENOENT) return;
    if (file) files_.emplace(git_directory / name, std::move(*file));
  }
  directories_.push_back(git_directory);
}

void HeldFiles::hold_submodules(const HostPath& directory) {
  for (const std::string& name :
       sys::list_directory(AT_FDCWD, directory.str()).value_or(Strings())) {
    if (looks_left_-- <= 0) return;
    // A submodule's name may have slashes.
    const bool is_git_directory = sys::exists(directory / name / "HEAD");
    if (is_git_directory) hold_directory(directory / name);
    hold_submodules(is_git_directory ? directory / name / "modules" : directory / name);
  }
}

bool HeldFiles::covers(const HostPath& git_directory) const {
  return std::ranges::count(directories_, git_directory) > 0;
}

std::optional<sys::FileStatus> HeldFiles::status(const HostPath& path) const {
  const auto found = files_.find(path);
  if (found == files_.end()) return std::nullopt;
  const auto status = sys::status_of(found->second.get());
  return status ? std::optional(*status) : std::nullopt;
}

std::optional<std::string> HeldFiles::read(const HostPath& path) const {
  const auto found = files_.find(path);
  if (found == files_.end()) return std::nullopt;
  return sys::read_if_regular(AT_FDCWD, sys::path_through_proc(found->second.get()), SIZE_MAX);
}

}  // namespace sandtrap
