#pragma once

#include "move/online/guarded_store.hpp"

// Giving servers their epochs.
namespace keywheel::detail {

/// Gives the server this epoch, if it has not restarted or changed its own since `move` looked.
void set_epoch(Move& move, const std::string& server, const std::string& epoch);

/// Brings each of the store's servers that `move` could ask to the store's epoch, whatever it has
/// now. While old copies are being deleted, a target that has gone back to before it had the new
/// ones first gets those that remain; if a source cannot be asked, it stays as it is.
void admit_all(Move& move, const GuardedStore& store);

/// Copies to `heir` the old copies that remain of the keys that were to go to `target`.
void copy_what_remains(Move& move, const std::string& target, const std::string& heir,
                       CopyMode mode);

/// Marks a server as no longer in the fleet. Returns false if it could not be.
bool dismiss(Move& move, const GuardedStore& store, const std::string& server, std::uint64_t epoch);

/// Ends a migration whose old copies are gone.
void become_stable(Move& move, GuardedStore& store);

/// Deletes what a migration keeps on a server: its marks, its ledger and its record.
void erase_migration(const Move& move, const std::string& server);

}  // namespace keywheel::detail
