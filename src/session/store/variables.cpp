#include "session/store/variables.hpp"

#include "interpreter/exchange.hpp"
#include "plan/stored.hpp"
#include "sys/file.hpp"

namespace sandtrap {

SavedVariables SavedVariables::of(const Session& session) {
  const auto directory = session.open_files(stored::kPython);
  if (!directory) return {};
  const auto file = sys::open_regular(directory->get(), "unsaved");
  const std::string text = file ? sys::read_up_to(file->get(), 1U << 16U).value_or("") : "";
  const auto names = words_of(text);
  return {sys::status_at(directory->get(), "changed").has_value(), {names.begin(), names.end()}};
}

Strings SavedVariables::warnings() const {
  if (are_outdated)
    return {"Python's latest variables were not saved: its interpreter was busy, or had ended"};
  return left_out.empty() ? Strings()
                          : Strings{"Python could not save " + some_variables(left_out)};
}

}  // namespace sandtrap
