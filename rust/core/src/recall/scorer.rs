//! Scores one tenant's rows for a recall, given their cosines or bounds on those.

use std::ops::Range;

use super::filter::TenantView;
use super::hits::Hit;
use super::relevance::Mix;
use super::tenant::Tenant;
use super::vectors::{Codes, Probe};
use super::words::Keywords;
use crate::error::Result;
use crate::formulas::blend::Blend;
use crate::input::time::Moment;
use crate::input::{Buffer, Rows};
use crate::scan::Candidate;
use crate::simd::vectorized;
use crate::table::{Scored, Scratch, Table};

pub(super) struct Scorer<'a> {
    tenant: &'a Tenant,
    table: Table<'a>,
    /// `None` if the query or the tenant has no vectors.
    pub codes: Option<(&'a Codes, Probe)>,
    keywords: Keywords<'a>,
    mix: Mix,
    pub blend: Blend,
}

/// Scratch space for scoring a block.
#[derive(Default)]
pub(super) struct Space {
    decay: Scratch,
    buffers: [Buffer<f32>; 3],
}

/// A block of rows whose decay and keywords have been worked out.
pub(super) struct Decayed<'a> {
    scorer: &'a Scorer<'a>,
    rows: Rows<'a>,
    decayed: Scored<'a>,
    keywords: &'a [f32],
    /// As of the cosines that were last given.
    relevances: &'a mut [f32],
    scores: &'a mut [f32],
}

impl<'a> Scorer<'a> {
    pub fn new(
        view: TenantView<'a>,
        query: Option<&[f32]>,
        keywords: Keywords<'a>,
        mix: Mix,
        blend: Blend,
        moment: Moment,
    ) -> Self {
        let codes = view.codes.filter(|codes| codes.count() > 0);
        let codes = codes.zip(query).map(|(codes, query)| (codes, codes.probe(query)));
        let tenant = view.tenant;
        Self { tenant, table: tenant.index.table(moment), codes, keywords, mix, blend }
    }

    pub fn rows(&self) -> usize {
        self.tenant.rows()
    }

    pub fn finds_nothing(&self) -> bool {
        self.codes.is_none() && self.keywords.is_empty()
    }

    pub fn has_vector(&self, row: u32) -> bool {
        self.codes.as_ref().is_some_and(|(codes, _)| codes.has(row))
    }

    /// The relevances of a run of rows. Here and below, a cosine of NaN stands for no vector.
    pub fn relevances<'s>(
        &self,
        run: Range<usize>,
        cosines: &[f32],
        space: &'s mut Space,
    ) -> &'s [f32] {
        let [keywords, relevances, _] =
            space.buffers.each_mut().map(|buffer| buffer.take(run.len()));
        self.keywords.write(run.start, keywords);
        mix_all(self.mix, cosines, keywords, relevances);
        relevances
    }

    pub fn decayed<'s>(&'s self, rows: Rows<'s>, space: &'s mut Space) -> Result<Decayed<'s>> {
        let [keywords, relevances, scores] =
            space.buffers.each_mut().map(|buffer| buffer.take(rows.len()));
        match &rows {
            Rows::Run(run) => self.keywords.write(run.start, keywords),
            Rows::Listed(rows) => {
                keywords.iter_mut().zip(*rows).for_each(|(out, &row)| *out = self.keywords.at(row))
            }
        }
        let decayed = self.table.score(rows.clone(), &mut space.decay)?;
        Ok(Decayed { scorer: self, rows, decayed, keywords, relevances, scores })
    }

    /// Appends those of a block of rows that reach `min_score` with their true cosines.
    pub fn add_hits(
        &self,
        rows: &[u32],
        cosines: &[f32],
        min_score: f32,
        hits: &mut Vec<Hit>,
    ) -> Result<()> {
        let mut space = Space::default();
        let mut scored = self.decayed(Rows::Listed(rows), &mut space)?;
        scored.scores(cosines);
        hits.try_reserve(rows.len())?;
        scored.each_reaching(min_score, |slot, candidate| {
            let cosine = Some(cosines[slot]).filter(|cosine| !cosine.is_nan());
            hits.push(Hit {
                candidate,
                tenant: 0,
                row: rows[slot],
                cosine: cosine.unwrap_or(0.0),
                meaning: cosine.map_or(0.0, |cosine| self.mix.meaning.of(cosine)),
                keywords: scored.keywords[slot],
                relevance: scored.relevances[slot],
            });
        });
        Ok(())
    }
}

impl Decayed<'_> {
    /// The scores that the rows have with these cosines. A row that is left out has NaN.
    pub fn scores(&mut self, cosines: &[f32]) -> &[f32] {
        let Scorer { table, mix, blend, .. } = self.scorer;
        mix_all(*mix, cosines, self.keywords, self.relevances);
        self.decayed.blend(table.rules.decay, *blend, self.relevances, self.scores);
        self.scores
    }

    /// Gives `take` the slot of each row whose last score is at least `least`, and how that row ranks.
    #[inline]
    pub fn each_reaching(&self, least: f32, mut take: impl FnMut(usize, Candidate)) {
        for (slot, &score) in self.scores.iter().enumerate().filter(|(_, score)| **score >= least) {
            let number = self.scorer.tenant.number_at(self.rows.at(slot) as u32);
            take(slot, self.decayed.with_score(slot, score).at(number as usize));
        }
    }
}

fn mix_all(mix: Mix, cosines: &[f32], keywords: &[f32], relevances: &mut [f32]) {
    vectorized(
        #[inline(always)]
        move || {
            for (out, (&cosine, &keywords)) in
                relevances.iter_mut().zip(cosines.iter().zip(keywords))
            {
                *out = mix.relevance(cosine, keywords);
            }
        },
    );
}
