#pragma once

// Interruption is cooperative: a signal sets a flag, the next read, write or wait throws, and
// destructors remove scratch files and stop children on the way out.

namespace rocwheel::io {

/// Catches SIGINT, SIGTERM and SIGHUP, and turns SIGPIPE and SIGXFSZ into failed writes.
void catch_signals();

/// The signal that asked this process to stop, or 0.
int pending_signal();

void throw_if_interrupted();

/// Records what `pending_signal` gives. It is safe in a signal handler.
void note_signal(int number);

}  // namespace rocwheel::io
