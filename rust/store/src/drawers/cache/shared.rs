//! How threads share the cached tenants.
//!
//! A query holds a read lock on each of its tenants. It takes them in order of name, and *before* it takes
//! its snapshot of the file. A tenant changes only under its write lock, and only up to a snapshot that has
//! been taken by then. So no tenant is ever ahead of the snapshot that it is used with.
//!
//! A query that finds a tenant behind lets go of everything, and starts another *round*:
//!
//! - After a few changes, it takes that tenant's write lock instead, catches up, and turns the lock into a
//!   read lock. It keeps its snapshot, so no stream of writes can keep it from finishing.
//! - Long work is first done for one tenant at a time. Codes, words and metadata are built with no lock on
//!   the tenant, so the queries that do not need them go on meanwhile.

use std::sync::{Arc, Mutex, PoisonError, RwLockReadGuard, RwLockWriteGuard};

use dwindle_core::{Keys, fork, lock, memory};
use rusqlite::Connection;

use super::cached_tenant::{CachedTenant, Scope};
use super::derived::{Context, Derivable, Derived, Needs};
use super::entries::{Entries, Entry, keys_of};
use super::snapshot::Snapshot;
use crate::database::Database;
use crate::drawers::file::changes::Change;
use crate::drawers::file::group::Group;
use crate::drawers::file::parts::Location;
use crate::drawers::file::state::State;
use crate::drawers::groups::Groups;
use crate::error::Result;
use crate::stop::Stop;

/// Reading more rows than this is long work, which is not done while other tenants are locked.
const FEW_ROWS: usize = 512;
/// After this many rounds, writes are undoing the long work faster than it gets done. The last round
/// takes every write lock, and does whatever is left.
const LAST_ROUND: usize = 4;

pub struct Cache {
    database: Arc<Database>,
    budget: usize,
    entries: Mutex<Entries>,
}

/// What a round found that a tenant needs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lag {
    None,
    Short,
    Long,
}

enum Guard<'a> {
    Shared(RwLockReadGuard<'a, Option<CachedTenant>>),
    Alone(RwLockWriteGuard<'a, Option<CachedTenant>>),
}

/// One query.
struct Reader<'a> {
    database: &'a Database,
    entries: &'a [Arc<Entry>],
    needs: &'a Needs<'a>,
    stop: &'a Stop,
}

impl Cache {
    pub fn new(database: Arc<Database>, budget: usize) -> Self {
        Self { database, budget, entries: Mutex::default() }
    }

    /// Runs `work` on one snapshot of the file, with the groups in memory as of that snapshot. `check` sees
    /// the store's state before anything is loaded.
    pub fn read<T>(
        &self,
        groups: &Groups,
        needs: &Needs,
        stop: &Stop,
        check: impl Fn(&Connection, &State) -> Result<()>,
        work: impl Fn(&Snapshot) -> Result<T>,
    ) -> Result<T> {
        stop.check_for(groups.names().map_or(0, |names| 64 * names.len()))?;
        let check = |connection: &Connection, state: &State| {
            groups.require(connection)?;
            groups.names().map_or(Ok(()), |names| state.groups.check_kind("group", names, None))?;
            check(connection, state)
        };
        self.database.call(stop, || {
            let keys = keys_of(groups.names())?;
            let mut all = lock(&self.entries);
            let uses_before = all.uses();
            let entries =
                keys.into_iter().map(|key| all.take_up(key)).collect::<Result<Vec<_>>>()?;
            drop(all);

            let outcome = Reader { database: &self.database, entries: &entries, needs, stop }
                .run(check, &work);
            let evicted = lock(&self.entries).settle(&entries, uses_before, self.budget);
            drop(evicted);
            outcome
        })
    }

    /// Lets go of some groups, and of the whole store, which has their drawers too.
    pub fn forget(&self, groups: &Keys) -> Result<()> {
        let _no_fork = fork::hold_off();
        keys_of(Some(groups))?
            .iter()
            .chain([&None])
            .for_each(|key| lock(&self.entries).remove(key));
        Ok(())
    }

    pub fn clear(&self) {
        let _no_fork = fork::hold_off();
        *lock(&self.entries) = Entries::default();
    }
}

impl Reader<'_> {
    fn run<T>(
        &self,
        check: impl Fn(&Connection, &State) -> Result<()>,
        work: &impl Fn(&Snapshot) -> Result<T>,
    ) -> Result<T> {
        let mut lags = memory::collect(self.entries.iter().map(|_| Lag::None))?;
        for round in 0..=LAST_ROUND {
            let is_last = round == LAST_ROUND;
            for (entry, lag) in self.entries.iter().zip(&mut lags) {
                if *lag == Lag::Long {
                    self.prepare(entry)?;
                    *lag = Lag::None;
                }
            }
            let lock = |(entry, lag): (_, &Lag)| Guard::new(entry, is_last || *lag == Lag::Short);
            let guards =
                memory::collect(self.entries.iter().map(Arc::as_ref).zip(&lags).map(lock))?;
            let done = self.in_snapshot(|context| {
                check(context.connection, context.state)?;
                self.round(context, guards, &mut lags, is_last, work)
            })?;
            if let Some(done) = done {
                return Ok(done);
            }
        }
        unreachable!("the last round leaves no tenant behind")
    }

    fn in_snapshot<T>(&self, work: impl FnOnce(Context) -> Result<T>) -> Result<T> {
        self.database.snapshot(|connection| {
            work(Context {
                connection,
                state: &State::read(connection)?,
                needs: self.needs,
                stop: self.stop,
            })
        })
    }

    /// Runs `work` if every tenant is ready or can be made so. Otherwise notes what each needs in `lags`.
    fn round<T>(
        &self,
        context: Context,
        guards: Vec<Guard>,
        lags: &mut [Lag],
        is_last: bool,
        work: &impl Fn(&Snapshot) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut ready = memory::with_capacity(guards.len())?;
        let mut is_any_behind = false;
        for ((entry, guard), lag) in self.entries.iter().zip(guards).zip(lags) {
            let Some(scope) = scope_of(entry, context.connection)? else {
                // The group has gone, so its entry is let go too.
                entry.note_size(None);
                continue;
            };
            let guard = guard.caught_up(entry, context, &scope, is_last)?;
            match lag_of(guard.as_ref(), context, &scope) {
                Lag::None => ready.push((entry, guard)),
                found => {
                    *lag = found;
                    is_any_behind = true;
                }
            }
        }
        if is_any_behind {
            return Ok(None);
        }
        let tenants =
            memory::collect(ready.iter().map(|(_, guard)| guard.as_ref().expect("it is ready")))?;
        let views = memory::collect(tenants.iter().map(|cached| cached.view(context)))?;
        let Context { connection, state, stop, .. } = context;
        let outcome = work(&Snapshot { connection, state, stop, tenants, views });
        ready.iter().for_each(|(entry, guard)| entry.note_size(guard.as_ref()));
        outcome.map(Some)
    }

    /// Does the long work for one tenant.
    fn prepare(&self, entry: &Entry) -> Result<()> {
        let Needs { codes, words, metadata_keys } = self.needs;
        if *codes {
            self.build(entry, &entry.building[0], |cached| (&mut cached.codes, &cached.locations))?;
        }
        if *words {
            self.build(entry, &entry.building[1], |cached| (&mut cached.words, &cached.locations))?;
        }
        if metadata_keys.is_some() {
            self.build(entry, &entry.building[2], |cached| {
                (&mut cached.metadata, &cached.locations)
            })?;
        }
        if !codes && !words && metadata_keys.is_none() {
            let mut slot = lock_alone(entry);
            self.in_snapshot(|context| load(entry, &mut slot, context).map(drop))?;
        }
        Ok(())
    }

    /// Loads a tenant under its write lock, and then builds one thing from its parts with no lock on it.
    fn build<T: Derivable>(
        &self,
        entry: &Entry,
        building: &Mutex<()>,
        field: fn(&mut CachedTenant) -> (&mut Derived<T>, &[Location]),
    ) -> Result<()> {
        let _only_builder = lock(building);
        let mut slot = lock_alone(entry);
        let job = self.in_snapshot(move |context| {
            let Some(cached) = load(entry, &mut slot, context)? else { return Ok(None) };
            let sum_id = cached.id;
            let (derived, locations) = field(cached);
            let job = derived.begin(context, sum_id, locations)?;
            drop(slot);
            job.map(|job| job.run(context)).transpose()
        })?;
        // The snapshot has ended, as a tenant's lock is never taken while a connection is held.
        if let Some(job) = job
            && let Some(cached) = lock_alone(entry).as_mut()
        {
            field(cached).0.finish(job);
            entry.note_size(Some(cached));
        }
        Ok(())
    }
}

impl<'a> Guard<'a> {
    fn new(entry: &'a Entry, is_alone: bool) -> Self {
        match is_alone {
            true => Self::Alone(lock_alone(entry)),
            false => Self::Shared(entry.tenant.read().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    /// With a write lock, catches the tenant up and lets other readers in. Long work on its codes, words
    /// and metadata is left undone, unless this is the last round.
    fn caught_up(
        self,
        entry: &Entry,
        context: Context,
        scope: &Scope,
        is_last: bool,
    ) -> Result<RwLockReadGuard<'a, Option<CachedTenant>>> {
        let mut slot = match self {
            Self::Shared(slot) => return Ok(slot),
            Self::Alone(slot) => slot,
        };
        let outcome = CachedTenant::catch_up(&mut slot, context, scope).and_then(|cached| {
            let is_short = cached.rows_to_read(context).is_some_and(|rows| rows <= FEW_ROWS);
            if is_short || is_last { cached.derive(context) } else { Ok(()) }
        });
        entry.note_size(slot.as_ref());
        outcome.map(|()| RwLockWriteGuard::downgrade(slot))
    }
}

/// A panic leaves no half of a change in a slot, so the lock's poison can be ignored.
fn lock_alone(entry: &Entry) -> RwLockWriteGuard<'_, Option<CachedTenant>> {
    entry.tenant.write().unwrap_or_else(PoisonError::into_inner)
}

/// `None` for a group that does not exist.
fn scope_of(entry: &Entry, connection: &Connection) -> Result<Option<Scope>> {
    match &entry.key {
        Some(name) => Ok(Group::named(connection, name)?.map(Scope::Group)),
        None => Ok(Some(Scope::WholeStore { version: Change::latest_version(connection)? })),
    }
}

/// Brings an entry's tenant to the context's snapshot, unless its group does not exist.
fn load<'a>(
    entry: &Entry,
    slot: &'a mut Option<CachedTenant>,
    context: Context,
) -> Result<Option<&'a mut CachedTenant>> {
    let Some(scope) = scope_of(entry, context.connection)? else { return Ok(None) };
    let cached = CachedTenant::catch_up(slot, context, &scope)?;
    entry.note_size(Some(cached));
    Ok(Some(cached))
}

fn lag_of(cached: Option<&CachedTenant>, context: Context, scope: &Scope) -> Lag {
    let Some(cached) = cached else { return Lag::Long };
    match cached.rows_to_read(context) {
        Some(rows) if rows > FEW_ROWS => Lag::Long,
        None if cached.is_current(context.state, scope) => Lag::None,
        _ => Lag::Short,
    }
}
