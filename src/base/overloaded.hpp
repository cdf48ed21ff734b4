#pragma once

namespace sandtrap {

/// One visitor for std::visit, made of one lambda for each alternative.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace sandtrap
