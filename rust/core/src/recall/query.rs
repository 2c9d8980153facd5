//! A recall: the exact best drawers of some tenants, by meaning, words and decay.
//!
//! The statistics of meaning and of words are taken over all the query's tenants together. Each tenant
//! is then scanned for the rows that could win, and those have their floats fetched, the most
//! promising first, until none of the rest can win.

use super::diversity::{self, Contender};
use super::filter::{DrawerFilter, RowFilter, TenantView};
use super::hits::{Hit, explain_hits, keep_best};
use super::relevance::{Meaning, Mix};
use super::scan::{Promise, candidates};
use super::scorer::Scorer;
use super::sequences::NameHash;
use super::vectors::{Direction, VectorSum};
use super::words::keyword_scores;
use crate::error::{Error, Result};
use crate::formulas::blend::Blend;
use crate::index::Config;
use crate::input::BLOCK;
use crate::input::time::Moment;
use crate::memory;
use crate::table::Explanation;

pub struct Recall<'a> {
    pub text: Option<&'a str>,
    /// It was checked by `read_vector`, and is as long as the drawers'.
    pub vector: Option<&'a [f32]>,
    pub k: usize,
    pub min_score: f32,
    pub moment: Moment,
    pub filter: &'a DrawerFilter,
    pub blend: Blend,
    pub keyword_weight: f64,
    pub diversity: f64,
}

/// What a recall asks of the file, for the few drawers that may win.
pub trait Originals {
    type Error: From<Error>;

    /// Replaces `out` by a row's vector, or empties it if the row has none.
    fn vector(&self, tenant: usize, row: u32, out: &mut Vec<f32>) -> Result<(), Self::Error>;

    /// Calls `read` with a row's content, if it has any.
    fn content(
        &self,
        tenant: usize,
        row: u32,
        read: &mut dyn FnMut(&str),
    ) -> Result<(), Self::Error>;

    /// Is told how many vectors have been worked on, and may stop the recall.
    fn check_stop(&self, vectors: usize) -> Result<(), Self::Error>;
}

impl Recall<'_> {
    /// The winners, in order.
    pub fn run<O: Originals>(
        &self,
        tenants: &[TenantView],
        originals: &O,
    ) -> Result<Vec<Hit>, O::Error> {
        let query = self.vector.map(Direction::of);
        let mix = self.mix(tenants, query.as_ref())?;
        let mut filters = memory::with_capacity(tenants.len())?;
        for &view in tenants {
            filters.push(RowFilter::new(view, self.filter, self.moment)?);
        }
        let keywords = self
            .text
            .map(|text| keyword_scores(text, query.is_none(), tenants, &filters))
            .transpose()?;

        let is_diverse = self.diversity > 0.0 && self.k > 1;
        let wanted = if is_diverse { diversity::pool_size(self.k) } else { self.k };
        let mut hits = Vec::new();
        let mut vector = Vec::new();
        let mut fetched = 0;
        for (tenant, (&view, filter)) in tenants.iter().zip(&filters).enumerate() {
            let keywords = keywords.as_ref().map(|all| all.of_tenant(tenant)).unwrap_or_default();
            let scorer = Scorer::new(view, self.vector, keywords, mix, self.blend, self.moment);
            let candidates = candidates(&scorer, filter, wanted, self.min_score)?;
            let cosine = |row| {
                fetched += 1;
                originals.check_stop(fetched)?;
                originals.vector(tenant, row, &mut vector)?;
                Ok::<_, O::Error>(
                    query
                        .as_ref()
                        .map_or(0.0, |query| query.cosine(&Direction::of(&vector)) as f32),
                )
            };
            for hit in self.best_of_tenant(&scorer, &candidates, wanted, cosine)? {
                memory::push(&mut hits, Hit { tenant, ..hit })?;
            }
        }
        keep_best(&mut hits, wanted);
        if is_diverse { self.diversify(&hits, originals) } else { Ok(hits) }
    }

    fn mix(&self, tenants: &[TenantView], query: Option<&Direction>) -> Result<Mix> {
        let mut sum = VectorSum::default();
        tenants.iter().filter_map(|view| view.codes).try_for_each(|codes| sum.merge(&codes.sum))?;
        let keyword_share = match (self.text, self.vector) {
            (Some(_), Some(_)) => self.keyword_weight as f32,
            (Some(_), None) => 1.0,
            (None, _) => 0.0,
        };
        Ok(Mix { meaning: Meaning::new(query, &sum), keyword_share })
    }

    /// One tenant's best `k`. `cosine` gives the true cosine of a row that has a vector.
    fn best_of_tenant<E: From<Error>>(
        &self,
        scorer: &Scorer,
        candidates: &[Promise],
        k: usize,
        mut cosine: impl FnMut(u32) -> Result<f32, E>,
    ) -> Result<Vec<Hit>, E> {
        let mut hits = Vec::new();
        let mut rest = candidates;
        let mut batch_size = k;
        while !rest.is_empty() {
            // The file gives many vectors faster in its own order than in that of their bounds.
            let batch = rest.split_off(..batch_size.min(rest.len())).unwrap_or_default();
            let mut rows = memory::collect(batch.iter().map(|&(_, row)| row))?;
            rows.sort_unstable();
            for rows in rows.chunks(BLOCK) {
                let cosine =
                    |&row: &u32| if scorer.has_vector(row) { cosine(row) } else { Ok(f32::NAN) };
                let cosines = rows.iter().map(cosine).collect::<Result<Vec<_>, E>>()?;
                scorer.add_hits(rows, &cosines, self.min_score, &mut hits)?;
            }
            keep_best(&mut hits, k);
            if let Some(worst) = hits.get(k - 1) {
                rest = &rest[..rest.partition_point(|(upper, _)| *upper > worst.candidate)];
                // Few of the rest win, so a large batch would mostly be fetched for nothing.
                batch_size = (candidates.len() - rest.len()).min(rest.len()) / 4 + 1;
            }
        }
        Ok(hits)
    }

    fn diversify<O: Originals>(&self, hits: &[Hit], originals: &O) -> Result<Vec<Hit>, O::Error> {
        let mut pool = memory::with_capacity(hits.len())?;
        for hit in hits {
            originals.check_stop(pool.len())?;
            let mut contender =
                Contender { score: hit.candidate.score(), vector: Vec::new(), content: None };
            originals.vector(hit.tenant, hit.row, &mut contender.vector)?;
            originals.content(hit.tenant, hit.row, &mut |text| {
                contender.content = Some(NameHash::of(text))
            })?;
            pool.push(contender);
        }
        let taken = diversity::choose(&pool, self.k, self.diversity, |cosines| {
            originals.check_stop(cosines)
        })?;
        Ok(memory::collect(taken.into_iter().map(|place| hits[place]))?)
    }

    /// The steps by which each hit came to its score.
    pub fn explain(
        &self,
        config: Config,
        tenants: &[TenantView],
        hits: &[Hit],
    ) -> Result<Explanation> {
        let mut steps = explain_hits(config, tenants, hits, Some(self.blend), self.moment)?;
        if self.vector.is_some() {
            steps.push(("cosine", memory::collect(hits.iter().map(|hit| hit.cosine))?));
            steps.push(("meaning", memory::collect(hits.iter().map(|hit| hit.meaning))?));
        }
        if self.text.is_some() {
            steps.push(("keywords", memory::collect(hits.iter().map(|hit| hit.keywords))?));
        }
        Ok(steps)
    }
}
