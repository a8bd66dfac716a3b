#pragma once

// The findings' stable codes. They are here, below the audit, so that a policy can be checked against them.

#include <array>

#include "rocwheel/rocwheel.hpp"

namespace rocwheel::policy {

namespace code {
inline constexpr Code kMissingLibrary{"missing-library", Severity::error},
    kForbiddenLibrary{"forbidden-library", Severity::error, true},
    kMissingData{"missing-data", Severity::error}, kMissingMember{"missing-member", Severity::error, true},
    kMissingVersion{"missing-version", Severity::error},
    kUndefinedSymbol{"undefined-symbol", Severity::error},
    kAmbiguousLibrary{"ambiguous-library", Severity::error},
    kDamagedBinary{"damaged-binary", Severity::error}, kCudaInRocm{"cuda-in-rocm", Severity::error, true},
    kMissingTarget{"missing-target", Severity::error}, kCodeTooNew{"code-too-new", Severity::error},
    kTwoRuntimes{"two-runtimes", Severity::error, true},
    kMixedReleases{"mixed-releases", Severity::error, true}, kBuildPath{"build-path", Severity::warning},
    kExecutableStack{"executable-stack", Severity::warning},
    kDuplicateCopy{"duplicate-copy", Severity::warning},
    kTooLargeForPypi{"too-large-for-pypi", Severity::warning},
    kUnreachableLibrary{"unreachable-library", Severity::warning},
    kShadowedLibrary{"shadowed-library", Severity::warning},
    kRenamedSingleton{"renamed-singleton", Severity::warning},
    kUnknownRocmLibrary{"unknown-rocm-library", Severity::warning},
    kUnknownRelease{"unknown-release", Severity::warning},
    kRestrictedLicence{"restricted-licence", Severity::warning},
    kUnusedPattern{"unused-pattern", Severity::warning},
    kUnreadDeviceCode{"unread-device-code", Severity::warning},
    kUntunedTarget{"untuned-target", Severity::warning},
    kUnbundledDlopen{"unbundled-dlopen", Severity::warning},
    kHiddenNeedsIgnored{"hidden-needs-ignored", Severity::warning},
    kLinksLibpython{"links-libpython", Severity::warning},
    kUnnormalisedName{"unnormalised-name", Severity::warning}, kNotInstalled{"not-installed", Severity::note},
    kForeignBinary{"foreign-binary", Severity::note}, kUnreadable{"unreadable", Severity::error},
    kUnloadableBinary{"unloadable-binary", Severity::error},
    kHostDriverLibrary{"host-driver-library", Severity::warning},
    kOldCxxRuntime{"old-cxx-runtime", Severity::warning}, kNoDeviceCode{"no-device-code", Severity::warning},
    kUnservedTarget{"unserved-target", Severity::warning},
    kMissingLicence{"missing-licence", Severity::warning},
    kTwoOpenMpRuntimes{"two-openmp-runtimes", Severity::warning}, kAbsentData{"absent-data", Severity::note},
    kRunTimeHeaders{"run-time-headers", Severity::note}, kFalseTag{"false-tag", Severity::error},
    kBadRecords{"bad-records", Severity::error}, kOwnedElsewhere{"owned-elsewhere", Severity::warning},
    kBorrowedLibrary{"borrowed-library", Severity::note},
    kAssumedProvider{"assumed-provider", Severity::warning},
    kAssumedOptionalCode{"assumed-optional-code", Severity::warning},
    kUnusualTarget{"unusual-target", Severity::warning}, kNotShipped{"not-shipped", Severity::warning},
    kMissingPath{"missing-path", Severity::warning}, kAbsolutePath{"absolute-path", Severity::error},
    kAlreadyRepaired{"already-repaired", Severity::error},
    kNeededExecstack{"needed-execstack", Severity::error},
    kBuiltForOneCpu{"built-for-one-cpu", Severity::warning};

/// Those that stand where an error would, if what the audit has assumed is not so.
inline constexpr std::array kAssumptions = {kUnreachableLibrary, kAssumedProvider, kAssumedOptionalCode};

inline constexpr std::array kAll = {
    kMissingLibrary,     kForbiddenLibrary,   kMissingData,       kMissingMember,
    kMissingVersion,     kUndefinedSymbol,    kAmbiguousLibrary,  kDamagedBinary,
    kCudaInRocm,         kMissingTarget,      kCodeTooNew,        kTwoRuntimes,
    kMixedReleases,      kBuildPath,          kExecutableStack,   kDuplicateCopy,
    kTooLargeForPypi,    kUnreachableLibrary, kShadowedLibrary,   kRenamedSingleton,
    kUnknownRocmLibrary, kUnknownRelease,     kRestrictedLicence, kUnusedPattern,
    kUnreadDeviceCode,   kUntunedTarget,      kUnbundledDlopen,   kHiddenNeedsIgnored,
    kLinksLibpython,     kUnnormalisedName,   kNotInstalled,      kForeignBinary,
    kUnreadable,         kUnloadableBinary,   kHostDriverLibrary, kOldCxxRuntime,
    kNoDeviceCode,       kUnservedTarget,     kMissingLicence,    kTwoOpenMpRuntimes,
    kAbsentData,         kRunTimeHeaders,     kFalseTag,          kBadRecords,
    kOwnedElsewhere,     kBorrowedLibrary,    kAssumedProvider,   kAssumedOptionalCode,
    kUnusualTarget,      kNotShipped,         kMissingPath,       kAbsolutePath,
    kAlreadyRepaired,    kNeededExecstack,    kBuiltForOneCpu};
}  // namespace code

}  // namespace rocwheel::policy
