#include "support.hpp"
#include "sys/file.hpp"
#include "targets.hpp"

namespace sandtrap {
namespace {

TEST_CASE("each folder of seeds has a fuzz target") {
  for (const std::string& name : value_of(sys::list_directory(AT_FDCWD, SANDTRAP_FUZZ_SEEDS))) {
    CAPTURE(name);
    const bool is_in_python = sys::exists(HostPath(SANDTRAP_FUZZ_SEEDS).parent() / (name + ".py"));
    CHECK((is_in_python || std::ranges::count(fuzz::kTargets, name, &fuzz::Target::name) == 1));
  }
}

TEST_CASE("the fuzz targets' invariants hold for their seeds and past findings") {
  for (const fuzz::Target& target : fuzz::kTargets) {
    const HostPath folder = HostPath(SANDTRAP_FUZZ_SEEDS) / target.name;
    for (const std::string& name : value_of(sys::list_directory(AT_FDCWD, folder.str()))) {
      const std::string seed = (folder / name).str();
      CAPTURE(seed);
      CHECK_NOTHROW(target.attempt(sys::read_if_regular(AT_FDCWD, seed).value()));
    }
  }
}

}  // namespace
}  // namespace sandtrap
