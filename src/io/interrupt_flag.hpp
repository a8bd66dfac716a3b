#pragma once

namespace rocwheel::io {

/// Records what `pending_signal` gives. It is safe in a signal handler.
void note_signal(int number);

}  // namespace rocwheel::io
