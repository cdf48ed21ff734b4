#include "bpf.hpp"

#include <seccomp.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <memory>
#include <stdexcept>

#include "support.hpp"
#include "sys/fd.hpp"

namespace sandtrap {
namespace {

/// A verdict that no rule gives.
constexpr Verdict kUndecided = SECCOMP_RET_TRACE;

using Comparisons = std::vector<scmp_arg_cmp>;

/// Any one of these satisfies `test`.
Comparisons alternatives_for(const ArgumentTest& test) {
  if (test.kind == ArgumentTest::Kind::equals) {
    return {{test.argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, test.value}};
  }
  Comparisons alternatives;
  for (std::uint32_t bit = 1; bit != 0; bit <<= 1U) {
    if ((test.value & bit) != 0)
      alternatives.push_back({test.argument, SCMP_CMP_MASKED_EQ, bit, bit});
  }
  return alternatives;
}

class Builder {
 public:
  explicit Builder(Verdict fallback) : fallback_(fallback) {
    // Nothing is loaded, so it does not matter which verdicts this kernel knows.
    constexpr unsigned kLevelWithEveryVerdict = 5;
    REQUIRE(::seccomp_api_set(kLevelWithEveryVerdict) == 0);
    context_.reset(::seccomp_init(fallback));
    REQUIRE(::seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, fallback) == 0);
  }

  void add(std::size_t number, const SyscallRule::Case& when, const Comparisons& chosen = {}) {
    if (chosen.size() < when.all_of.size()) {
      for (const scmp_arg_cmp& alternative : alternatives_for(when.all_of[chosen.size()])) {
        Comparisons longer = chosen;
        longer.push_back(alternative);
        add(number, when, longer);
      }
    } else if (when.verdict != fallback_) {
      REQUIRE(::seccomp_rule_add_exact_array(context_.get(), when.verdict, static_cast<int>(number),
                                             static_cast<unsigned>(chosen.size()),
                                             chosen.data()) == 0);
    }
  }

  [[nodiscard]] Filter build() const {
    const Fd file(::memfd_create("filter", MFD_CLOEXEC));
    REQUIRE(::seccomp_export_bpf(context_.get(), file.get()) == 0);
    Filter filter(BPF_MAXINSNS);
    const ssize_t size = ::pread(file.get(), filter.data(), filter.size() * sizeof(sock_filter), 0);
    REQUIRE(size > 0);
    filter.resize(static_cast<std::size_t>(size) / sizeof(sock_filter));
    return filter;
  }

 private:
  Verdict fallback_;
  std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_{nullptr, ::seccomp_release};
};

bool holds(const sock_filter& jump, std::uint32_t accumulator) {
  switch (jump.code) {
    case BPF_JMP | BPF_JEQ: return accumulator == jump.k;
    case BPF_JMP | BPF_JGT: return accumulator > jump.k;
    case BPF_JMP | BPF_JGE: return accumulator >= jump.k;
    case BPF_JMP | BPF_JSET: return (accumulator & jump.k) != 0;
    default: throw std::invalid_argument(formatted("unknown instruction {:#x}", jump.code));
  }
}

}  // namespace

Verdict interpret(const Filter& filter, const seccomp_data& call) {
  constexpr std::size_t kWord = sizeof(std::uint32_t);
  const auto words = std::bit_cast<std::array<std::uint32_t, sizeof call / kWord>>(call);
  std::uint32_t accumulator = 0;
  for (std::size_t at = 0;; ++at) {
    switch (const sock_filter& instruction = filter.at(at); instruction.code) {
      case BPF_RET: return instruction.k;
      case BPF_LD | BPF_ABS: accumulator = words.at(instruction.k / kWord); break;
      case BPF_ALU | BPF_AND: accumulator &= instruction.k; break;
      case BPF_JMP | BPF_JA: at += instruction.k; break;
      default: at += holds(instruction, accumulator) ? instruction.jt : instruction.jf;
    }
  }
}

ReferenceFilter::ReferenceFilter(const std::vector<SyscallRule>& rules) {
  std::vector<Builder> cases;
  Builder otherwise(rules.back().otherwise);
  for (std::size_t number = 0; number < rules.size(); ++number) {
    const SyscallRule& rule = rules[number];
    while (cases.size() < rule.cases.size()) cases.emplace_back(kUndecided);
    for (std::size_t i = 0; i < rule.cases.size(); ++i) cases[i].add(number, rule.cases[i]);
    otherwise.add(number, {{}, rule.otherwise});
  }
  for (const Builder& builder : cases) cases_.push_back(builder.build());
  otherwise_ = otherwise.build();
}

Verdict ReferenceFilter::judge(const seccomp_data& call) const {
  for (const Filter& filter : cases_) {
    if (const Verdict verdict = interpret(filter, call); verdict != kUndecided) return verdict;
  }
  return interpret(otherwise_, call);
}

}  // namespace sandtrap
