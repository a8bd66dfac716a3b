# cmake -DBINARY=FILE -P RemoveRpath.cmake
file(RPATH_REMOVE FILE ${BINARY})
# That rounds the file's time down to a second, and the next build would take it for older than its objects.
file(TOUCH_NOCREATE "${BINARY}")
