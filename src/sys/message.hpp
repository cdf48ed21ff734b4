// Lists of byte strings, of any length, over a Channel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "sys/channel.hpp"

namespace sandtrap::sys {

class Message {
 public:
  Message(Strings fields, std::vector<Fd> descriptors)
      : fields_(std::move(fields)), descriptors_(std::move(descriptors)) {}

  /// The fields are taken in order. Past the last, they are empty or zero.
  std::string take() { return next_ < fields_.size() ? fields_[next_++] : ""; }
  template <typename Number>
  Number take_number() {
    return parse_number<Number>(take()).value_or(Number{});
  }
  /// Nothing unless it is a value of the enumeration that ends in `last`.
  template <typename Choice>
  std::optional<Choice> take_choice(Choice last) {
    const auto number = parse_number<unsigned>(take());
    if (!number || *number > static_cast<unsigned>(last)) return std::nullopt;
    return static_cast<Choice>(*number);
  }
  Strings take_many(std::size_t count);
  Strings take_rest() { return take_many(fields_.size()); }

  [[nodiscard]] const Strings& fields() const { return fields_; }
  std::vector<Fd>& descriptors() { return descriptors_; }

 private:
  Strings fields_;
  std::vector<Fd> descriptors_;
  std::size_t next_ = 0;
};

/// What does not fit a packet travels in a memfd.
Result<> send_message(const Channel& channel, const Strings& fields,
                      std::vector<int> descriptors = {});

/// Nothing means that the other end is gone.
Result<std::optional<Message>> receive_message(const Channel& channel);

std::vector<int> numbers_of(const std::vector<Fd>& descriptors);

}  // namespace sandtrap::sys
