#include "cli/diff_printer.hpp"

#include <map>

#include "base/encoding.hpp"
#include "changes/git_directory.hpp"
#include "changes/ignored_files.hpp"
#include "changes/patch.hpp"
#include "cli/console.hpp"

namespace sandtrap {
namespace {

/// How many commits, and files of each, a terminal gets.
constexpr std::size_t kMostUnfolded = 30;

/// What a sandbox wrote must not drive the terminal.
std::string for_terminal(std::string_view lines, bool in_colour) {
  std::string text;
  for (const std::string_view line : split(lines.substr(0, lines.size() - 1), '\n')) {
    std::string_view colour;
    if (line.starts_with('+')) colour = "32";
    if (line.starts_with('-')) colour = "31";
    if (line.starts_with("@@")) colour = "36";
    if (line.starts_with('#')) colour = "33";
    if (line.starts_with("diff ")) colour = "1";
    const std::string safe = join(split(line, '\t'), "\t", printable);
    text +=
        in_colour && !colour.empty() ? formatted("\x1b[{}m{}\x1b[m\n", colour, safe) : safe + '\n';
  }
  return text;
}

struct ShownChange {
  const Layer& layer;
  const Change& change;
  std::string name;
  bool is_in_git;
};

struct Tally {
  std::size_t changes = 0;
  std::size_t deletions = 0;

  void add(const Change& change) {
    ++changes;
    if (!change.after) ++deletions;
  }
};

/// Git names the blobs of a binary patch as the repository that it goes to does.
git::Hash hash_for_patch(const ScannedLayers& layers) {
  const Layer& last = layers.back().layer;
  return format_on_host(last, last.tree.kind == Tree::Kind::workspace ? ".git/" : "").hash;
}

std::string remarks_on(const ShownChange& shown) {
  const Change& change = shown.change;
  if (change.objection.empty() && !change.conflicts && fits_a_patch(change)) return "";
  std::string text;
  if (!change.objection.empty())
    text += formatted("# needs --trust: {} ({})\n", shown.name, change.objection);
  if (change.is_blocked)
    return text +
           formatted("# blocked: {}/ (it holds files that the sandbox never saw)\n", shown.name);
  if (change.conflicts) {
    text +=
        formatted("# needs --force: {} (changed on the host too{}{})\n", shown.name,
                  change.conflict_detail.empty() ? "" : ": ", printable(change.conflict_detail));
  }
  if (fits_a_patch(change) || change.is_merged) return text;
  if (!change.before || !change.after) {
    return text + formatted("# {}: {}{}\n", name_of(change.kind()), shown.name,
                            change.is_directory() ? "/" : "");
  }
  return text + formatted("# mode {:o} -> {:o}: {}\n", change.before->st_mode & ALLPERMS,
                          change.after->st_mode & (ACCESSPERMS | S_ISVTX), shown.name);
}

std::string remarks_on(const Commit& commit, std::size_t most_files) {
  constexpr std::size_t kShortId = 12;
  std::string text = formatted(
      "# commit {} {}{}\n", commit.id.substr(0, kShortId), printable(commit.subject),
      commit.repository.empty() ? "" : formatted(" (in {})", quoted_path(commit.repository)));
  for (const auto& [status, path] :
       std::span(commit.files).first(std::min(most_files, commit.files.size()))) {
    text += formatted("#   {} {}\n", printable(status), quoted_path(path));
  }
  if (commit.files.size() <= most_files) return text;
  return text + formatted("#   and {}; --all lists them\n",
                          counted(commit.files.size() - most_files, "more file"));
}

class DiffPrinter {
 public:
  DiffPrinter(const Caller& caller, const Review& review, const CommitList& commits,
              DiffStyle style)
      : review_(review),
        commits_(commits),
        on_terminal_(::isatty(STDOUT_FILENO) == 1),
        folds_(on_terminal_ && !style.shows_all),
        in_colour_(!caller.environment.get("NO_COLOR") &&
                   caller.environment.get("TERM") != "dumb") {
    if (folds_) ignored_.emplace(review.layers.front().layer, caller.git_surroundings());
    for (const ScannedLayer& each : review.layers) {
      for (const Change& change : each.scan.changes) sort(each, change);
    }
  }

  [[nodiscard]] Result<> print_patch() const {
    TRY(print_remarks());
    for (const auto& [tree, tally] : folded_)
      TRY(emit(formatted("# {}/: {}\n", quoted_path(tree), in_words(tally))));
    // git apply refuses a whole patch for one path under .git, so those are shown as remarks.
    const TextSink as_remark = [&](std::string_view lines) {
      return emit(
          formatted("# {}\n", join(split(lines.substr(0, lines.size() - 1), '\n'), "\n# ")));
    };
    const TextSink as_it_is = [&](std::string_view lines) { return emit(lines); };
    const PatchFormat format{on_terminal_ ? BinaryFiles::named_only : BinaryFiles::in_full,
                             hash_for_patch(review_.layers)};
    for (const ShownChange& shown : shown_) {
      if (shown.is_in_git) TRY(write_patch(shown.layer, shown.change, {}, as_remark));
    }
    for (const ShownChange& shown : shown_) {
      if (!shown.is_in_git) TRY(write_patch(shown.layer, shown.change, format, as_it_is));
    }
    return {};
  }

  [[nodiscard]] Result<> print_statistics() const {
    constexpr std::size_t kWidest = 60;
    TRY(print_remarks());
    std::size_t width = 0;
    for (const ShownChange& shown : shown_) width = std::max(width, shown.name.size() + 1);
    for (const auto& [tree, tally] : folded_) width = std::max(width, tree.size() + 1);
    const auto print_row = [&](std::string_view kind, const std::string& name,
                               const std::string& amount) {
      return emit(formatted(" {:8}  {:{}} | {}\n", kind, name, std::min(width, kWidest), amount));
    };
    LineCounts total;
    for (const auto& [layer, change, name, is_in_git] : shown_) {
      const LineCounts lines = TRY(count_lines(layer, change));
      total.added += lines.added;
      total.deleted += lines.deleted;
      TRY(print_row(name_of(change.kind()), name + (change.is_directory() ? "/" : ""),
                    lines.is_binary ? "binary" : formatted("+{} -{}", lines.added, lines.deleted)));
    }
    for (const auto& [tree, tally] : folded_)
      TRY(print_row("folded", quoted_path(tree) + '/', in_words(tally)));
    if (shown_.empty()) return {};
    return emit(formatted(" {} changed, +{} -{}\n", counted(shown_.size(), "file"), total.added,
                          total.deleted));
  }

 private:
  static std::string in_words(const Tally& tally) {
    return formatted("{} that git ignores, {} among them; --all shows them",
                     counted(tally.changes, "change"), counted(tally.deletions, "deletion"));
  }

  /// A change that needs --force or --trust is never folded.
  void sort(const ScannedLayer& scanned, const Change& change) {
    const bool is_in_git = scanned.layer.tree.kind == Tree::Kind::repository || change.is_merged ||
                           git::is_beneath_dot_git(change.path);
    const ShownChange shown{scanned.layer, change, quoted_path(scanned.shown_path(change.path)),
                            is_in_git};
    const bool needs_a_flag = change.conflicts || !change.objection.empty();
    const bool is_data = is_in_git && change.git_offset && change.git_role() != git::Role::config;
    if (change.is_listed && is_data && change.objection.empty()) routine_.add(change);
    if (change.is_listed && !is_data && !needs_a_flag && ignored_) {
      const auto top =
          is_in_git ? std::nullopt : ignored_->top_of(change.path, change.is_directory());
      if (top && *top != change.path) return folded_[*top].add(change);
    }
    if (change.is_listed ? !is_data || needs_a_flag : needs_a_flag) remarks_ += remarks_on(shown);
    if (change.is_listed && !change.is_merged && (!is_data || !change.objection.empty()))
      shown_.push_back(shown);
  }

  [[nodiscard]] Result<> emit(std::string_view lines) const {
    return on_terminal_ && !lines.empty() ? print(for_terminal(lines, in_colour_)) : print(lines);
  }

  [[nodiscard]] Result<> print_remarks() const {
    std::string text;
    for (const auto& [path, reason] : review_.omissions)
      text += formatted("# not saved: {} ({})\n", quoted_path(path), printable(reason));
    if (routine_.changes > 0) {
      text +=
          formatted("# .git: {} to objects, refs, logs and the index, {} among them\n",
                    counted(routine_.changes, "change"), counted(routine_.deletions, "deletion"));
    }
    const std::size_t most = folds_ ? kMostUnfolded : SIZE_MAX;
    const std::span commits(commits_.commits);
    for (const Commit& commit : commits.first(std::min(most, commits.size())))
      text += remarks_on(commit, most);
    if (commits.size() > most)
      text +=
          formatted("# and {}; --all lists them\n", counted(commits.size() - most, "older commit"));
    for (const std::string& gap : commits_.gaps) text += formatted("# {}\n", printable(gap));
    return emit(text + remarks_);
  }

  const Review& review_;
  const CommitList& commits_;
  bool on_terminal_;
  bool folds_;
  bool in_colour_;
  std::optional<IgnoredFiles> ignored_;

  std::vector<ShownChange> shown_;
  std::map<std::string, Tally> folded_;
  Tally routine_;
  std::string remarks_;
};

}  // namespace

Result<> print_diff(const Caller& caller, const Review& review, const CommitList& commits,
                    DiffStyle style) {
  const DiffPrinter printer(caller, review, commits, style);
  return style.is_statistics ? printer.print_statistics() : printer.print_patch();
}

}  // namespace sandtrap
