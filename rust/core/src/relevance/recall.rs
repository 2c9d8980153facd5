//! The exact best drawers for a query, from few of their vectors.
//!
//! A score never falls as its relevance rises. So bounds on a cosine, put through the scan's own
//! formulas, are bounds on the score, and a drawer whose upper bound is under the k-th best lower
//! bound cannot win. Each block of rows is narrowed down in steps that cost more and more:
//!
//! 1. A drawer must pass the filters, and be able to win at a cosine of 1.
//! 2. It must be able to win by its coarse code.
//! 3. It must be able to win by its fine code, which also gives the lower bound.
//!
//! Those that are left have their floats fetched, the most hopeful first, until none can win.

use std::ops::Range;

use super::bm25::{WordIndex, query_terms};
use super::codes::{Codes, Probe};
use super::cosine::Direction;
use super::diversity;
use crate::error::{Error, Result};
use crate::formulas::blend::{Blend, Metric};
use crate::index::{Filter, Index, Selection};
use crate::input::time::Moment;
use crate::input::{BLOCK, Buffer, Column, Rows};
use crate::memory;
use crate::scan::{Candidate, Collector, driver, pick_at_least};
use crate::simd::vectorized;
use crate::table::{Explanation, Relevance, Scored, Scratch, Table};

pub struct Recall<'a> {
    pub text: Option<&'a str>,
    /// It was checked by `read_vector`, and is as long as the drawers'.
    pub vector: Option<&'a [f32]>,
    pub k: usize,
    pub moment: Moment,
    /// Its groups are the caller's to apply, by the parts that it gives.
    pub filter: &'a Filter,
    pub blend: Blend,
    pub keyword_weight: f64,
    pub diversity: f64,
}

/// One group's drawers.
pub struct Part<'a> {
    pub index: &'a Index,
    /// Each row's place in the order of first insertion, over all parts.
    pub order: &'a [i64],
    pub codes: Option<&'a Codes>,
    pub words: Option<&'a WordIndex>,
}

#[derive(Clone, Copy)]
pub struct Hit {
    /// Its position is the row's place in the order of first insertion.
    pub candidate: Candidate,
    pub part: usize,
    pub row: u32,
    /// 0 for a part of the relevance that the drawer or the query lacks.
    pub cosine: f32,
    pub keywords: f32,
}

/// One part, being searched.
struct Search<'a> {
    recall: &'a Recall<'a>,
    part: &'a Part<'a>,
    table: Table<'a>,
    selection: Selection<'a>,
    codes: Option<(&'a Codes, Probe)>,
    bm25: Vec<f32>,
    /// The highest BM25 in any part.
    best_bm25: f32,
}

struct Worker {
    /// The best by their lower bounds.
    sure: Collector,
    /// Rows that could win, by their upper bounds.
    hopeful: Vec<Candidate>,
    scratch: Scratch,
    places: Vec<u32>,
    buffers: [Buffer<f32>; 5],
}

impl Recall<'_> {
    /// The winners, in order. `fetch` writes the vector of a part's row, or none. `go_on` is told how
    /// many vectors have been worked on, and may stop the work.
    pub fn run<E: From<Error>>(
        &self,
        parts: &[Part],
        mut fetch: impl FnMut(usize, u32, &mut Vec<f32>) -> Result<(), E>,
        go_on: impl Fn(usize) -> Result<(), E>,
    ) -> Result<Vec<Hit>, E> {
        let query = self.vector.map(Direction::of);
        let terms = self.text.map(query_terms).transpose()?.unwrap_or_default();
        let prepare = |part| Search::new(self, part, query.as_ref(), &terms);
        let mut searches = parts.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let best_bm25 = searches.iter().map(Search::highest_bm25).fold(0.0, f32::max);

        let is_diverse = self.diversity > 0.0 && self.k > 1;
        let wanted = if is_diverse { diversity::pool_size(self.k) } else { self.k };
        let (mut hits, mut vector, mut fetched) = (Vec::new(), Vec::new(), 0);
        for (part, search) in searches.iter_mut().enumerate() {
            search.best_bm25 = best_bm25;
            let cosine = |row| {
                fetched += 1;
                go_on(fetched)?;
                fetch(part, row, &mut vector)?;
                let cosine = query.as_ref().map(|query| query.cosine(&Direction::of(&vector)));
                Ok::<_, E>(cosine.unwrap_or(0.0) as f32)
            };
            for hit in search.best(wanted, cosine)? {
                memory::push(&mut hits, Hit { part, ..hit })?;
            }
        }
        hits.sort_unstable_by_key(|hit| std::cmp::Reverse(hit.candidate));
        hits.truncate(wanted);
        if !is_diverse {
            return Ok(hits);
        }

        let mut vectors = memory::with_capacity(hits.len())?;
        for hit in &hits {
            go_on(vectors.len())?;
            fetch(hit.part, hit.row, &mut vector)?;
            vectors.push(memory::copy(&vector)?);
        }
        let scores = Vec::from_iter(hits.iter().map(|hit| hit.candidate.score()));
        let taken = diversity::choose(&scores, &vectors, self.k, self.diversity, go_on)?;
        Ok(taken.into_iter().map(|place| hits[place]).collect())
    }

    /// Gives the relevance, from a cosine and the keywords. It never falls as the cosine rises.
    #[inline(always)]
    fn mix(&self) -> impl Fn(f32, f32) -> f32 + Copy {
        let share = match (self.text, self.vector) {
            (Some(_), Some(_)) => self.keyword_weight,
            (Some(_), None) => 1.0,
            (None, _) => 0.0,
        };
        move |cosine, keywords| (1.0 - share) as f32 * cosine + share as f32 * keywords
    }
}

impl<'a> Search<'a> {
    fn new(
        recall: &'a Recall,
        part: &'a Part,
        query: Option<&Direction>,
        terms: &[String],
    ) -> Result<Self> {
        Ok(Self {
            recall,
            part,
            table: part.index.table(recall.moment),
            selection: part.index.select(recall.filter, recall.moment)?,
            codes: part.codes.zip(query).map(|(codes, query)| (codes, codes.probe(query))),
            bm25: part.words.map_or(Ok(Vec::new()), |words| words.scores(terms))?,
            best_bm25: 0.0,
        })
    }

    /// Among the drawers that pass the filters and have not expired.
    fn highest_bm25(&self) -> f32 {
        let (index, mut highest) = (self.part.index, 0.0);
        for (start, scores) in (0..).step_by(64).zip(self.bm25.chunks(64)) {
            if !scores.iter().fold(false, |any, &score| any | (score > highest)) {
                continue;
            }
            for (row, &score) in (start..).zip(scores) {
                if score > highest
                    && self.selection.passes_filter(row, false)
                    && !index.is_expired(row, self.recall.moment.now)
                {
                    highest = score;
                }
            }
        }
        highest
    }

    /// Writes the keywords' part of the relevance, for a run of rows.
    fn keywords(&self, start: usize, out: &mut [f32]) {
        let scores = self.bm25.get(start..).filter(|_| self.best_bm25 > 0.0).unwrap_or_default();
        let (known, rest) = out.split_at_mut(out.len().min(scores.len()));
        known.iter_mut().zip(scores).for_each(|(out, score)| *out = score / self.best_bm25);
        rest.fill(0.0);
    }

    fn has_vector(&self, row: usize) -> bool {
        self.codes.as_ref().is_some_and(|(codes, _)| codes.has(row))
    }

    /// The rows that could be among the best `k`, the most hopeful first.
    fn hopefuls(&self, k: usize) -> Result<Vec<Candidate>> {
        if k == 0 || self.codes.is_none() && self.bm25.is_empty() {
            return Ok(Vec::new());
        }
        let start = || Worker {
            sure: Collector::new(k, f32::NEG_INFINITY),
            hopeful: Vec::new(),
            scratch: Scratch::default(),
            places: Vec::new(),
            buffers: Default::default(),
        };
        // In rows of a plain scan, each of which is some 16 bytes.
        let cost = self.codes.as_ref().map_or(2, |(codes, _)| 2 + codes.dimensions() / 16);
        let narrow = |worker: &mut Worker, run| self.narrow(run, worker);
        let mut workers = driver::visit(self.table.fields.len, cost, start, narrow)?.into_iter();
        let Some(Worker { mut sure, mut hopeful, .. }) = workers.next() else {
            return Ok(Vec::new());
        };
        for mut other in workers {
            sure.merge(other.sure)?;
            hopeful.try_reserve(other.hopeful.len())?;
            hopeful.append(&mut other.hopeful);
        }
        sure.truncate_if_cheap(usize::MAX);
        hopeful.retain(|upper| upper >= sure.threshold());
        hopeful.sort_unstable_by(|a, b| b.cmp(a));
        Ok(hopeful)
    }

    /// The three steps, for one block.
    fn narrow(&self, run: Range<usize>, worker: &mut Worker) -> Result<()> {
        let Worker { sure, hopeful, scratch, places, buffers } = worker;
        let [keywords, lower, upper, relevance, scores] =
            buffers.each_mut().map(|buffer| buffer.take(run.len()));
        let start = run.start;
        self.keywords(start, keywords);
        if self.codes.is_none() && keywords.iter().all(|&keywords| keywords == 0.0) {
            return Ok(());
        }
        let decayed = self.table.score(Rows::Run(run.clone()), scratch)?;
        let mut pick = |cosines: &[f32], least: f32, places: &mut Vec<u32>| {
            self.blend(&decayed, [cosines, keywords], relevance, scores);
            places.clear();
            pick_at_least(scores, least, 0, places);
        };
        let least = sure.threshold().score();

        upper.fill(if self.codes.is_some() { 1.0 } else { 0.0 });
        pick(upper, least, places);
        if !(self.selection.is_everything() && self.part.index.is_all_live()) {
            places.retain(|&place| {
                let row = start as u32 + place;
                self.part.index.is_live(row) && self.selection.holds(row, false)
            });
        }
        // Those with no vector have a cosine of 0 at every step, and need some of the query's words.
        let mut by_words_alone = Vec::new();
        if !self.codes.as_ref().is_some_and(|(codes, _)| codes.has_all(run)) {
            places.retain(|&place| {
                let has_vector = self.has_vector(start + place as usize);
                if !has_vector && keywords[place as usize] > 0.0 {
                    by_words_alone.push(place);
                }
                has_vector
            });
        }

        if let Some((codes, probe)) = &self.codes
            && least > f32::NEG_INFINITY
        {
            // NaN keeps out the rows that have dropped out already.
            upper.fill(f32::NAN);
            codes.coarse(probe, start, places, upper);
            pick(upper, least, places);
        }

        // From here on the buffers have an entry for each place.
        let count = places.len() + by_words_alone.len();
        if count == 0 {
            return Ok(());
        }
        let [lower, upper, relevance, scores] =
            [lower, upper, relevance, scores].map(|all| &mut all[..count]);
        lower.fill(0.0);
        upper.fill(0.0);
        if let Some((codes, probe)) = &self.codes {
            codes.fine(probe, start, places, [lower, upper]);
        }
        places.append(&mut by_words_alone);
        let keywords = Vec::from_iter(places.iter().map(|&place| keywords[place as usize]));
        places.iter_mut().for_each(|place| *place += start as u32);
        let decayed = self.table.score(Rows::Listed(places), scratch)?;

        self.blend(&decayed, [lower, &keywords], relevance, scores);
        sure.reserve(count)?;
        sure.offer_block(scores, decayed.unclamped, &decayed);
        sure.truncate_if_cheap(BLOCK);
        self.blend(&decayed, [upper, &keywords], relevance, scores);
        for (place, &score) in scores.iter().enumerate() {
            if score >= sure.threshold().score() {
                memory::push(hopeful, decayed.with_score(place, score))?;
            }
        }
        Ok(())
    }

    /// Writes the relevances and the scores that rows have with these cosines and keywords.
    fn blend(
        &self,
        decayed: &Scored,
        [cosines, keywords]: [&[f32]; 2],
        relevance: &mut [f32],
        scores: &mut [f32],
    ) {
        let mix = self.recall.mix();
        vectorized(
            #[inline(always)]
            || {
                for (out, (&cosine, &keywords)) in
                    relevance.iter_mut().zip(cosines.iter().zip(keywords))
                {
                    *out = mix(cosine, keywords);
                }
            },
        );
        decayed.blend(self.table.rules.decay, self.recall.blend, relevance, scores);
    }

    /// The best `k`, in no order. `cosine` gives the true cosine of a row that has a vector.
    fn best<E: From<Error>>(
        &self,
        k: usize,
        mut cosine: impl FnMut(u32) -> Result<f32, E>,
    ) -> Result<Vec<Hit>, E> {
        let hopefuls = self.hopefuls(k)?;
        let (mut hits, mut scratch) = (Vec::<Hit>::new(), Scratch::default());
        let (mut rest, mut size) = (&hopefuls[..], k);
        while !rest.is_empty() {
            // The file gives many vectors faster in its own order than in that of their bounds.
            let batch = rest.split_off(..size.min(rest.len())).unwrap_or_default();
            let mut rows = memory::collect(batch.iter().map(|upper| upper.position() as u32))?;
            rows.sort_unstable();
            hits.try_reserve(rows.len()).map_err(Error::from)?;
            for rows in rows.chunks(BLOCK) {
                let first = hits.len();
                for &row in rows {
                    let cosine = if self.has_vector(row as usize) { cosine(row)? } else { 0.0 };
                    let mut keywords = [0.0];
                    self.keywords(row as usize, &mut keywords);
                    let [keywords] = keywords;
                    hits.push(Hit {
                        candidate: Candidate::default(),
                        part: 0,
                        row,
                        cosine,
                        keywords,
                    });
                }
                self.score(rows, &mut hits[first..], &mut scratch)?;
            }
            hits.sort_unstable_by_key(|hit| std::cmp::Reverse(hit.candidate));
            hits.truncate(k);
            if let Some(worst) = hits.get(k - 1) {
                rest = &rest[..rest.partition_point(|upper| *upper > worst.candidate)];
            }
            size = size.saturating_mul(2);
        }
        for hit in &mut hits {
            hit.candidate = hit.candidate.at(self.part.order[hit.row as usize] as usize);
        }
        Ok(hits)
    }

    /// Fills in the candidates of a block of hits.
    fn score(&self, rows: &[u32], hits: &mut [Hit], scratch: &mut Scratch) -> Result<()> {
        let relevance = |hit: &Hit| self.recall.mix()(hit.cosine, hit.keywords);
        let (relevance, mut scores) =
            (Vec::from_iter(hits.iter().map(relevance)), vec![0.0; hits.len()]);
        let decayed = self.table.score(Rows::Listed(rows), scratch)?;
        decayed.blend(self.table.rules.decay, self.recall.blend, &relevance, &mut scores);
        for (place, hit) in hits.iter_mut().enumerate() {
            hit.candidate = decayed.with_score(place, scores[place]);
        }
        Ok(())
    }
}

/// The steps by which each hit came to its score. `empty` has the config of the parts.
pub fn explain(
    recall: &Recall,
    parts: &[Part],
    empty: &Index,
    hits: &[Hit],
) -> Result<Explanation> {
    let steps = |index: &Index, rows: &[u32], relevance: &[f32]| {
        let (values, metric, blend) = (Column::F32(relevance), Metric::Relevance, recall.blend);
        index.explain(rows, Some(Relevance { values, metric, blend }), recall.moment)
    };
    let mut all = steps(empty, &[], &[])?;
    for hit in hits {
        let relevance = recall.mix()(hit.cosine, hit.keywords);
        let own = steps(parts[hit.part].index, &[hit.row], &[relevance])?;
        for ((_, column), (_, step)) in all.iter_mut().zip(own) {
            memory::push(column, step[0])?;
        }
    }
    if recall.vector.is_some() {
        all.push(("cosine", memory::collect(hits.iter().map(|hit| hit.cosine))?));
    }
    if recall.text.is_some() {
        all.push(("keywords", memory::collect(hits.iter().map(|hit| hit.keywords))?));
    }
    Ok(all)
}
