#include "io/scratch.hpp"

#include <cerrno>
#include <random>

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/path.hpp"

namespace rocwheel::io {
namespace {

std::string random_letters() {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789";
  thread_local std::minstd_rand generator{std::random_device{}()};
  std::string letters(6, ' ');
  for (char& letter : letters) letter = kLetters[generator() % kLetters.size()];
  return letters;
}

}  // namespace

ScratchFolder::ScratchFolder(const std::string& parent) {
  const std::string folder = parent.empty() ? temporary_folder() : parent;
  if (!parent.empty()) make_folders(parent);
  const std::string start = join_path(real_path(folder), parent.empty() ? "rocwheel-" : ".rocwheel-");
  for (path_ = start + random_letters(); !make_folder(path_, true); path_ = start + random_letters()) {
    if (errno != EEXIST) fail_with_errno(folder, "make a scratch folder in it");
  }
}

ScratchFolder::~ScratchFolder() { remove_path(path_); }

std::string ScratchFolder::operator/(std::string_view name) const { return join_path(path_, name); }

StagedOutput::StagedOutput(std::string destination)
    : destination_(std::move(destination)), folder_(parent_of(absolute_path(destination_))) {}

void StagedOutput::commit() { commit_together({this}); }

void StagedOutput::commit_together(const std::vector<StagedOutput*>& outputs) {
  throw_if_interrupted();
  std::vector<StagedOutput*> done;
  try {
    for (StagedOutput* output : outputs) {
      if (output != outputs.back()) output->keep_destination();  // Nothing can fail after the last.
      output->move_into_place();
      done.insert(done.begin(), output);
    }
  } catch (const Error&) {
    for (StagedOutput* output : done) output->restore_destination();
    throw;
  }
}

/// The destination is never without a file, so what it has gets a second name, or else a copy.
void StagedOutput::keep_destination() {
  const std::string kept = folder_ / "replaced";
  if (is_file(destination_) && !add_name(destination_, kept)) write_file(kept, *open_file(destination_));
}

void StagedOutput::restore_destination() noexcept {
  // A folder that was replaced is where its successor was written.
  if (!rename_path(folder_ / "replaced", destination_) && !exchange_paths(path(), destination_))
    rename_path(destination_, path());
}

void StagedOutput::move_into_place() {
  if (rename_path(path(), destination_)) return;
  // A folder cannot be renamed over another that has content, so the two change places.
  if ((errno != ENOTEMPTY && errno != EEXIST) || !exchange_paths(path(), destination_))
    fail_with_errno(destination_, "put the output there");
}

void replace_file(const std::string& path, const Source& content, unsigned mode) {
  StagedOutput output(path);
  write_file(output.path(), content, mode);
  output.commit();
}

void Spool::Writer::append(std::string_view bytes) {
  if (!fits(range_.size, bytes.size(), capacity_)) {
    fail("{}: it unpacks to more than the {} bytes that it claims. It is damaged; get a fresh copy", name_,
         capacity_);
  }
  file_->write_sparsely_at(range_.end(), bytes);
  range_.size += bytes.size();
}

Spool::Writer Spool::start(const std::string& name, std::uint64_t capacity) {
  const std::scoped_lock lock(mutex_);
  if (!file_) {
    const ScratchFolder folder;
    write_file(folder / "spool", "", 0600);
    file_ = take_scratch_file(folder / "spool", "a scratch file in " + temporary_folder());
  }
  Writer writer;
  writer.name_ = name;
  writer.file_ = file_;
  writer.range_.offset = end_;
  writer.capacity_ = capacity;
  end_ += capacity;
  return writer;
}

SourcePtr Spool::keep(const std::string& name, std::uint64_t capacity,
                      const std::function<void(const Sink&)>& produce) {
  Writer writer = start(name, capacity);
  produce([&](std::string_view bytes) { writer.append(bytes); });
  return writer.finish();
}

}  // namespace rocwheel::io
