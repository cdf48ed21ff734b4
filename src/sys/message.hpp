// The one way in which sandtrap's processes talk to each other. A message is a struct with
// SANDTRAP_MESSAGE. On the wire it is its tag and then each value, as LENGTH:BYTES. A reader
// ignores what follows the values that it knows, and trusts no length, count or choice.
#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fields.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "sys/channel.hpp"

namespace sandtrap::sys {

/// A descriptor in a message, or -1. The sender lends it, and the receiver owns it.
class PassedFd {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a sender simply names its descriptor
  PassedFd(int lent = -1) : number_(lent) {}
  explicit PassedFd(Fd owned)
      : number_(owned.get()), owned_(std::make_shared<Fd>(std::move(owned))) {}

  [[nodiscard]] int get() const { return number_; }

  /// For the receiver, once.
  [[nodiscard]] Fd take() const { return owned_ ? std::move(*owned_) : Fd(); }

 private:
  int number_;
  std::shared_ptr<Fd> owned_;
};

/// May come in place of any message that is expected.
struct Failed {
  Error error;
  SANDTRAP_MESSAGE("error", error)
};

namespace detail {

template <typename T>
concept Text = std::is_convertible_v<T, std::string_view>;
template <typename T>
concept Path = std::is_same_v<T, HostPath> || std::is_same_v<T, SandboxPath>;
template <typename T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <typename T>
concept Growing = requires(T items) { items.clear(); };
template <typename T>
concept Tuple = requires { std::tuple_size<T>::value; };
template <typename T>
concept Record = requires(T record) { record.fields(); };

}  // namespace detail

class MessageWriter {
 public:
  template <typename T>
  void put(const T& value) {
    if constexpr (detail::Text<T>) {
      put_bytes(value);
    } else if constexpr (detail::Path<T>) {
      put_bytes(value.str());
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_bytes(std::to_string(static_cast<std::int64_t>(value)));
    } else if constexpr (std::is_same_v<T, PassedFd>) {
      put(value.get() >= 0);
      if (value.get() >= 0) descriptors_.push_back(value.get());
    } else if constexpr (detail::Record<T>) {
      put(value.fields());
    } else if constexpr (detail::Tuple<T>) {
      std::apply([&](const auto&... each) { (put(each), ...); }, value);
    } else if constexpr (detail::Optional<T>) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (detail::Growing<T>) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      // Only for structs of plain numbers, in which any bytes are valid.
      static_assert(std::is_trivially_copyable_v<T>);
      put_bytes({reinterpret_cast<const char*>(&value), sizeof value});
    }
  }

  /// What does not fit a packet travels in a memfd.
  Result<> send(const Channel& channel);

 private:
  void put_bytes(std::string_view bytes);

  std::string bytes_;
  std::vector<int> descriptors_;
};

class MessageReader {
 public:
  /// Nothing means that the other end is gone.
  static Result<std::optional<MessageReader>> receive(const Channel& channel);

  template <typename T>
  void take(T& value) {
    if constexpr (detail::Text<T> || detail::Path<T>) {
      value = T(take_bytes());
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(take_count(static_cast<std::size_t>(last_of(value))));
    } else if constexpr (std::is_integral_v<T>) {
      const std::int64_t number = take_number();
      value = static_cast<T>(number);
      is_sound_ = is_sound_ && static_cast<std::int64_t>(value) == number;
    } else if constexpr (std::is_same_v<T, PassedFd>) {
      if (take_count(1) == 1) value = take_descriptor();
    } else if constexpr (detail::Record<T>) {
      auto fields = value.fields();
      take(fields);
    } else if constexpr (detail::Tuple<T>) {
      std::apply([&](auto&... each) { (take(each), ...); }, value);
    } else if constexpr (detail::Optional<T>) {
      if (take_count(1) == 1) take(value.emplace());
    } else if constexpr (detail::Growing<T>) {
      take_items(value);
    } else {
      const std::string_view bytes = take_bytes();
      is_sound_ = is_sound_ && bytes.size() == sizeof value;
      if (is_sound_) std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    }
  }

  /// The one of `Messages` that has the tag.
  template <typename... Messages>
  Result<> take_message(std::variant<Messages...>& message) {
    const std::string_view tag = take_bytes();
    const bool is_known =
        ((tag == Messages::kTag && (take(message.template emplace<Messages>()), true)) || ...);
    return is_known && is_sound_ ? Result<>() : fail_with_errno(EBADMSG, "understand a message");
  }

 private:
  explicit MessageReader(Channel::Packet packet)
      : bytes_(std::move(packet.bytes)), descriptors_(std::move(packet.descriptors)) {}

  void take_items(auto& items) {
    for (std::size_t left = take_count(bytes_.size()); left > 0 && is_sound_; --left)
      take_item(items);
  }
  template <typename T>
  void take_item(std::vector<T>& items) {
    take(items.emplace_back());
  }
  void take_item(std::map<std::string, std::string>& items) {
    take(items[std::string(take_bytes())]);
  }

  std::string_view take_bytes();
  std::int64_t take_number();
  std::size_t take_count(std::size_t most);
  PassedFd take_descriptor();

  std::string bytes_;
  std::vector<Fd> descriptors_;
  std::size_t bytes_taken_ = 0;
  std::size_t descriptors_taken_ = 0;
  bool is_sound_ = true;
};

template <typename Message>
Result<> send(const Channel& channel, const Message& message) {
  MessageWriter writer;
  writer.put(Message::kTag);
  writer.put(message);
  return writer.send(channel);
}

/// `Variant` lists the messages that may come. Nothing means that the other end is gone.
template <typename Variant>
Result<std::optional<Variant>> receive(const Channel& channel) {
  auto reader = TRY(MessageReader::receive(channel));
  std::optional<Variant> message;
  if (reader) TRY(reader->take_message(message.emplace()));
  return message;
}

/// Anything else is an error. If `peer` is gone, that has the errno ESRCH.
template <typename Message>
Result<Message> expect(const Channel& channel, std::string_view peer) {
  auto received = TRY(receive<std::variant<Message, Failed>>(channel));
  if (!received) return fail_with_errno(ESRCH, formatted("reach {}", peer));
  if (auto* failed = std::get_if<Failed>(&*received)) return Failure(std::move(failed->error));
  return std::get<Message>(std::move(*received));
}

}  // namespace sandtrap::sys
