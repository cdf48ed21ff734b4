#include "sys/random.hpp"

#include <sys/random.h>

namespace sandtrap::sys {

Result<std::string> random_hex(std::size_t digits) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string name(digits, '\0');
  TRY(checked(::getrandom(name.data(), name.size(), 0), "choose a name"));
  for (char& digit : name) digit = kDigits[static_cast<unsigned char>(digit) % kDigits.size()];
  return name;
}

}  // namespace sandtrap::sys
