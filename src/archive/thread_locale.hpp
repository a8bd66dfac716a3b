#pragma once

#include <clocale>

namespace rocwheel::archive {

/// libarchive converts names to and from the thread's locale.
class ThreadLocale {
 public:
  explicit ThreadLocale(const char* name)
      : locale_(newlocale(LC_CTYPE_MASK, name, nullptr)), previous_(uselocale(locale_)) {}
  ThreadLocale(const ThreadLocale&) = delete;
  ThreadLocale& operator=(const ThreadLocale&) = delete;
  ~ThreadLocale() {
    uselocale(previous_);
    if (locale_ != nullptr) freelocale(locale_);
  }

 private:
  locale_t locale_;
  locale_t previous_;
};

}  // namespace rocwheel::archive
