#pragma once
#include <memory>
#include <string>

#include "coordinator/store/store.hpp"

namespace dorami {

/// Opens the shared store in the schema `dorami` of that database, or makes it. Throws an Error, which never shows the
/// password, if the URL is malformed or the database can't be reached, can't be written or is from a newer version.
/// Destroying it hands the lead over.
std::unique_ptr<Store> open_postgres_store(const std::string& url);

/// Whether `text` is meant as a database's URL, and not as a path. Such a text may hold a password.
inline bool is_url(const std::string& text) { return text.find("://") != std::string::npos; }

}  // namespace dorami
