//! The plan cache.
//!
//! A [`Journal`] record for each task holds its [`Stored`] plans, and a record for each [`Shape`]
//! names its latest tasks. A look-up reads a few records, so nothing is loaded or kept in memory.
//! Only [`Plans::related`] builds an index, from a stream of the latest changes.

mod related;
mod stored;

pub use stored::Stored;

use crate::phrasing::Shape;
use crate::store::{Journal, Transaction, decode_or_default, encode};
use crate::{Result, lock};
use related::Related;
use sha2::{Digest, Sha256};
use std::sync::{Arc, Mutex};

/// How many versions and contexts a task keeps a plan for. The oldest goes first.
const PLANS_PER_TASK: usize = 16;
/// How many of a shape's latest tasks are compared.
const TASKS_PER_SHAPE: usize = 4;
/// How many contexts keep their index of related tasks in memory.
const INDEXED_CONTEXTS: usize = 8;

/// A plan that fits a task.
#[derive(Debug)]
pub struct Found {
    /// The plan, and the task that it was made for.
    pub stored: Stored,
    /// Each value of that task which the new one replaces, with its replacement.
    pub changed: Vec<(String, String)>,
}

/// One named collection of plans, as one version sees it.
pub struct Plans {
    journal: Arc<dyn Journal>,
    tasks: String,
    shapes: String,
    changes: String,
    version: String,
    related: Mutex<Vec<Related>>,
}

impl Plans {
    /// Names the collection. Nothing is read until it is used.
    pub fn new(journal: Arc<dyn Journal>, name: &str, version: &str) -> Self {
        Self {
            journal,
            tasks: format!("plans:{name}"),
            shapes: format!("plan-shapes:{name}"),
            changes: format!("plans:{name}"),
            version: version.into(),
            related: Mutex::default(),
        }
    }

    /// Stores a plan in place of the task's last one, and returns its id.
    pub fn put(&self, task: &str, context: &str, plan: &str, files: &[String], now: f64) -> Result<u64> {
        let files = files.iter().map(|path| Ok((path.clone(), stored::content_hash(path)?)));
        let new = Stored {
            id: xxhash_rust::xxh3::xxh3_64_with_seed(plan.as_bytes(), now.to_bits()),
            task: task.into(),
            plan: plan.into(),
            at: now,
            version: self.version.clone(),
            context: context.into(),
            files: files.collect::<Result<_>>()?,
        };
        let name = digest(&[task]);
        self.journal.update(|transaction| {
            let mut plans: Vec<Stored> = decode_or_default(transaction.get(&self.tasks, &name)?)?;
            for old in plans.extract_if(.., |old| self.serves(old, context)).filter(|old| old.plan != plan) {
                related::note(transaction, &self.changes, &old, false)?;
            }
            related::note(transaction, &self.changes, &new, true)?;
            plans.insert(0, new.clone());
            for oldest in plans.split_off(plans.len().min(PLANS_PER_TASK)) {
                self.list_under_shape(transaction, &oldest, false)?;
            }
            transaction.set(&self.tasks, &name, Some(&encode(&plans)))?;
            self.list_under_shape(transaction, &new, true)
        })?;
        related::trim(&*self.journal, &self.changes)?;
        Ok(new.id)
    }

    /// The plan of this very task, or else of a task with its shape.
    pub fn get(&self, task: &str, context: &str) -> Result<Option<Found>> {
        match self.stored(&digest(&[task]), context)? {
            Some(stored) => Ok(stored.is_current().then(|| Found { stored, changed: Vec::new() })),
            None => Shape::of(task).map_or(Ok(None), |shape| self.by_shape(&shape, context)),
        }
    }

    /// The plan that several tasks like this one have had, provided that it holds none of their values.
    pub fn related(&self, task: &str, context: &str) -> Result<Option<Found>> {
        let setting = digest(&[&self.version, context]);
        let mut indexes = lock(&self.related);
        let known = indexes.iter().position(|index| index.setting == setting);
        let index = known.map_or_else(|| Related::new(setting), |at| indexes.remove(at));
        indexes.insert(0, index);
        indexes.truncate(INDEXED_CONTEXTS);
        indexes[0].catch_up(&*self.journal, &self.changes, |name| self.stored(name, context))?;
        let Some(name) = indexes[0].find(task) else { return Ok(None) };
        let fits = |stored: &Stored| stored.is_current() && !stored.rests_on_more_than(task);
        Ok(self.stored(name, context)?.filter(fits).map(|stored| Found { stored, changed: Vec::new() }))
    }

    /// Every plan of every version, newest first.
    pub fn list(&self) -> Result<Vec<Stored>> {
        let mut plans = Vec::new();
        for (_, record) in self.journal.list(&self.tasks)? {
            plans.extend(decode_or_default::<Vec<Stored>>(Some(record))?);
        }
        plans.sort_by(|a, b| b.at.total_cmp(&a.at));
        Ok(plans)
    }

    /// Deletes a task's plans, or only the one with this id, and returns how many went.
    pub fn forget(&self, task: &str, id: Option<u64>) -> Result<usize> {
        let name = digest(&[task]);
        self.journal.update(|transaction| {
            let plans: Vec<Stored> = decode_or_default(transaction.get(&self.tasks, &name)?)?;
            let (gone, kept): (Vec<_>, Vec<_>) =
                plans.into_iter().partition(|plan| id.is_none_or(|id| id == plan.id));
            for plan in &gone {
                self.list_under_shape(transaction, plan, false)?;
                related::note(transaction, &self.changes, plan, false)?;
            }
            transaction.set(&self.tasks, &name, (!kept.is_empty()).then(|| encode(&kept)).as_deref())?;
            Ok(gone.len())
        })
    }

    fn by_shape(&self, shape: &Shape, context: &str) -> Result<Option<Found>> {
        let record = self.journal.get(&self.shapes, &digest(&[&self.version, context, &shape.pattern]))?;
        let mut peers: Vec<(Stored, Shape)> = Vec::new();
        for name in decode_or_default::<Vec<String>>(record)? {
            let stored = self.stored(&name, context)?.filter(Stored::is_current);
            let peer = stored.and_then(|stored| Shape::of(&stored.task).map(|shape| (stored, shape)));
            // An earlier release may have drawn shapes differently.
            peers.extend(peer.filter(|(_, old)| old.pattern == shape.pattern));
        }
        if let Some(reworded) = peers.iter().position(|(_, old)| old == shape) {
            return Ok(Some(Found { stored: peers.swap_remove(reworded).0, changed: Vec::new() }));
        }
        // Plans that differ in more than their values show that the values decide the plan.
        let agree = |pair: &[(Stored, Shape)]| {
            let ((a, a_shape), (b, b_shape)) = (&pair[0], &pair[1]);
            a.plan == b.plan || a.without(&a_shape.values) == b.without(&b_shape.values)
        };
        if !peers.windows(2).all(agree) {
            return Ok(None);
        }
        Ok(peers.into_iter().find_map(|(stored, old)| {
            let changed = old.changes(shape)?;
            // A plan that rests on one file's content says nothing about another file.
            let is_tied = |value: &str| {
                stored.files.iter().any(|(path, _)| path.contains(value.trim_start_matches("./")))
            };
            (!changed.iter().any(|(old, _)| is_tied(old))).then_some(Found { stored, changed })
        }))
    }

    fn stored(&self, name: &str, context: &str) -> Result<Option<Stored>> {
        let plans: Vec<Stored> = decode_or_default(self.journal.get(&self.tasks, name)?)?;
        Ok(plans.into_iter().find(|plan| self.serves(plan, context)))
    }

    fn serves(&self, plan: &Stored, context: &str) -> bool {
        plan.version == self.version && plan.context == context
    }

    fn list_under_shape(&self, transaction: &mut dyn Transaction, plan: &Stored, listed: bool) -> Result<()> {
        let Some(shape) = Shape::of(&plan.task) else { return Ok(()) };
        let (name, task) = (digest(&[&plan.version, &plan.context, &shape.pattern]), digest(&[&plan.task]));
        let mut tasks: Vec<String> = decode_or_default(transaction.get(&self.shapes, &name)?)?;
        tasks.retain(|other| *other != task);
        if listed {
            tasks.insert(0, task);
            tasks.truncate(TASKS_PER_SHAPE);
        }
        transaction.set(&self.shapes, &name, (!tasks.is_empty()).then(|| encode(&tasks)).as_deref())
    }
}

fn digest(pieces: &[&str]) -> String {
    let digest = Sha256::digest(encode(&pieces));
    format!("{:032x}", u128::from_le_bytes(std::array::from_fn(|index| digest[index])))
}
