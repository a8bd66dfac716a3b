# cmake -DBINARY=FILE -P RemoveRpath.cmake
file(RPATH_REMOVE FILE ${BINARY})
