#pragma once
#include <memory>

#include "coordinator/store/store.hpp"

namespace dorami {

/// Opens the store in `file`, or makes it with mode 0600. One that is damaged, or from a newer version, is left
/// untouched and refused with an Error that names it. The caller holds the lock of the folder. Beside it lie
/// `file`-wal, `file`-shm and `file`-reserve; `size_on_disk` counts the file and its WAL.
std::unique_ptr<Store> open_sqlite_store(const Path& file);

}  // namespace dorami
