//! Reads a log once and lists the lines that could be its error, most convincing first.

use super::cues::{Cue, Cues};
use super::line::{Level, Line};
use super::shapes::split_exception;
use super::terminal::visible;
use super::vocabulary::find;

/// Later errors mostly follow from earlier ones, so a few of each rank are enough.
const KEPT_PER_RANK: usize = 24;
/// How many lines after a failure's heading still belong to it.
const HEADING_REACH: u8 = 2;
/// After this many uneventful lines, whatever printed an error has evidently carried on.
const SURVIVAL_LINES: usize = 40;
/// A text this short is a message that someone picked out, not a log.
const MAX_EXCERPT_LINES: usize = 3;

/// How sure it is that a line is the reason for a failure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// A tool gave it as the reason for stopping.
    Reported,
    /// An exception or a logged error, which the program may have survived.
    Logged,
    /// Only its wording suggests trouble.
    Worded,
    /// It says that something failed, but not why.
    Summary,
}

/// A line that could be the error.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub line_index: usize,
    /// Where the line starts in the log.
    pub offset: usize,
    /// Whether it ends a Python traceback.
    pub ends_traceback: bool,
    /// Whether it only announces a failure, as a failed test's name does.
    pub is_heading: bool,
    /// Whether it is an exception, which a program may catch and print.
    is_thrown: bool,
    /// Whether it is worded like a well-known error.
    is_symptom: bool,
}

impl Candidate {
    pub fn at(line_index: usize, offset: usize) -> Self {
        Self {
            line_index,
            offset,
            ends_traceback: false,
            is_heading: false,
            is_thrown: false,
            is_symptom: false,
        }
    }
}

#[derive(Default)]
struct Scan {
    ranks: [Vec<Candidate>; 4],
    /// What a successful build left behind, in case a later step fails without saying why.
    outlived: Vec<Candidate>,
    /// The latest errors after which the output went on for long.
    survived: Vec<Candidate>,
    /// Exceptions that a later, fatal one followed, the latest first. One may be a child process's.
    superseded: Vec<Candidate>,
    quiet_lines: usize,
    /// Whether a compiler has complained. Its first error counts, however many notes follow.
    has_diagnostic: bool,
    has_failed: bool,
    heading_reach: u8,
    awaits_reason: bool,
    in_traceback: bool,
    /// What the line before the coming or current traceback said of it.
    is_chained: bool,
    is_ignored: bool,
    /// How many causes of the latest Python exception are among the reported lines.
    kept_causes: usize,
    last_thrown: Option<Candidate>,
}

/// The candidates in the order to try them; none if the log shows no failure.
pub(super) fn candidates(log: &str) -> Vec<Candidate> {
    let (mut scan, mut offset, mut filled_lines) = (Scan::default(), 0, 0);
    for (line_index, end) in memchr::memchr_iter(b'\n', log.as_bytes()).chain([log.len()]).enumerate() {
        let text = visible(&log[offset..end]);
        let trimmed = text.trim_ascii_start();
        if !trimmed.is_empty() && !trimmed.starts_with("at ") {
            filled_lines += 1;
            scan.read(&text, Candidate::at(line_index, offset));
        }
        offset = end + 1;
    }
    let [reported, logged, mut worded, summaries] = scan.ranks;
    if summaries.is_empty() && filled_lines > MAX_EXCERPT_LINES {
        worded.clear();
    }
    if !scan.has_failed {
        scan.outlived.clear();
    }
    [reported, scan.superseded, logged, scan.survived, scan.outlived, worded, summaries].concat()
}

impl Scan {
    fn read(&mut self, text: &str, mut candidate: Candidate) {
        let cues = Cues::of(text);
        let is_under_heading = self.heading_reach > 0;
        self.heading_reach = self.heading_reach.saturating_sub(1);
        self.count_quiet_line();
        if cues.is_empty() && !self.awaits_reason && !self.in_traceback || self.read_verdict(cues, text) {
            return;
        }
        if self.ranks[Rank::Reported as usize].len() == KEPT_PER_RANK {
            (self.awaits_reason, self.in_traceback, self.quiet_lines) = (false, false, 0);
            return;
        }
        let line = Line::parse(text);
        // The members of an exception group follow it.
        if line.body.is_empty() || line.is_frame() || self.in_traceback && text.contains(" sub-exception") {
            return;
        }
        let is_reason = std::mem::take(&mut self.awaits_reason);
        let rank = if self.in_traceback
            && (split_exception(line.body, true).is_some() || line.level == Level::Error)
        {
            (self.in_traceback, candidate.ends_traceback) = (false, true);
            Some(if std::mem::take(&mut self.is_ignored) { Rank::Logged } else { Rank::Reported })
        } else if self.in_traceback && line.body.len() < text.len() {
            // Source lines are indented, and full of alarming words.
            None
        } else if is_heading(&line, cues) {
            self.heading_reach = HEADING_REACH;
            self.awaits_reason = cues.has(Cue::Opener);
            (line.level != Level::Harmless || cues.has(Cue::Failed)).then_some(Rank::Summary)
        } else if is_reason {
            Some(Rank::Reported)
        } else {
            rank(&line, cues, text).map(|rank| if is_under_heading { Rank::Reported } else { rank })
        };
        let Some(rank) = rank else { return };
        candidate.is_heading = rank == Rank::Summary;
        candidate.is_symptom = cues.has(Cue::Symptom);
        candidate.is_thrown = candidate.ends_traceback || rank <= Rank::Logged && is_thrown(&line, text);
        if candidate.is_thrown && !text.starts_with(' ') && !text.contains("[cause]") {
            self.last_thrown = Some(candidate);
        }
        self.has_diagnostic |= rank == Rank::Reported && (line.has_position || line.code.is_some());
        if rank != Rank::Worded {
            self.quiet_lines = 0;
        }
        if self.ranks[rank as usize].len() < KEPT_PER_RANK {
            self.ranks[rank as usize].push(candidate);
        }
    }

    fn count_quiet_line(&mut self) {
        self.quiet_lines += 1;
        if self.quiet_lines == SURVIVAL_LINES && !self.has_failed && !self.has_diagnostic {
            let [reported, logged, worded, _] = &mut self.ranks;
            worded.clear();
            if !reported.is_empty() || !logged.is_empty() {
                self.survived =
                    reported.drain(..).chain(self.superseded.drain(..)).chain(logged.drain(..)).collect();
            }
        }
    }

    /// Acts on a line that changes how others are read, and says whether that was all it held.
    fn read_verdict(&mut self, cues: Cues, text: &str) -> bool {
        let passed_in_part =
            cues.has(Cue::TestsPassed) && text.contains(" failed,") && !text.contains(" 0 failed");
        if cues.has(Cue::Failed) || passed_in_part {
            self.has_failed = true;
            return false;
        }
        if cues.has(Cue::BuildPassed) {
            let reported = std::mem::take(&mut self.ranks[Rank::Reported as usize]);
            *self = Self { outlived: if self.has_failed { reported } else { Vec::new() }, ..Self::default() };
        } else if cues.has(Cue::TestsPassed) {
            if !self.has_failed {
                self.ranks.iter_mut().chain([&mut self.survived, &mut self.superseded]).for_each(Vec::clear);
            }
            self.heading_reach = 0;
        } else if cues.has(Cue::Traceback) {
            self.in_traceback = true;
            if !std::mem::take(&mut self.is_chained) && !self.is_ignored {
                self.kept_causes = 0;
                self.supersede_exceptions();
            }
        } else if cues.has(Cue::Chained) || cues.has(Cue::Handled) {
            self.follow_chain(cues.has(Cue::Handled));
        } else if cues.has(Cue::Ignored) && !Line::parse(text).body.contains("Error: ") {
            self.is_ignored = true;
        } else if cues.has(Cue::NodeExit) && Line::parse(text).body.starts_with("Node.js v") {
            if let Some(fatal) = self.last_thrown.take().filter(|_| !self.has_failed) {
                self.supersede_exceptions();
                self.ranks[Rank::Reported as usize].push(fatal);
            }
        } else {
            return false;
        }
        true
    }

    /// The last exception is the one that stopped a program. In a report of failures, all did.
    fn supersede_exceptions(&mut self) {
        if !self.has_failed {
            let earlier = self.ranks[Rank::Reported as usize].extract_if(.., |line| line.is_thrown);
            self.superseded.splice(..0, earlier);
            self.superseded.truncate(KEPT_PER_RANK);
        }
    }

    /// Drops the exception above, unless it is a well-known cause, which says more than its wrapper.
    fn follow_chain(&mut self, was_handled: bool) {
        self.is_chained = true;
        let reported = &mut self.ranks[Rank::Reported as usize];
        if was_handled {
            for _ in 0..=std::mem::take(&mut self.kept_causes) {
                reported.pop_if(|last| last.is_thrown);
            }
        } else if reported.pop_if(|last| last.is_thrown && !last.is_symptom).is_none() {
            self.kept_causes += 1;
        }
    }
}

/// Python programs often print a failed import without its class.
fn is_thrown(line: &Line, text: &str) -> bool {
    !line.has_position
        && ["Error: ", "Error [", "No module named"].iter().any(|mark| find(text, mark).is_some())
}

fn is_heading(line: &Line, cues: Cues) -> bool {
    let names_failed_test =
        line.body.ends_with(" FAILED") || line.body.starts_with("FAIL ") || line.body.starts_with("FAIL\t");
    let is_bad_news = || {
        line.level == Level::Error
            || [Cue::Failed, Cue::Complaint, Cue::Mention].iter().any(|&cue| cues.has(cue))
            || line.body.contains("exit") && !line.body.ends_with(" 0")
    };
    let opens = cues.has(Cue::Opener) && (line.body.ends_with([':', '[']) || cues.has(Cue::Summary));
    names_failed_test
        || (opens || cues.is_summary() && is_bad_news()) && !line.has_position && !looks_like_code(line.body)
}

fn rank(line: &Line, cues: Cues, text: &str) -> Option<Rank> {
    let is_exception = split_exception(line.body, false).is_some();
    match line.level {
        Level::Harmless => cues.has(Cue::Symptom).then_some(Rank::Worded),
        Level::Error if line.is_logged => Some(Rank::Logged),
        Level::Error if text.starts_with(' ') && text.ends_with([',', ';', '{']) && !line.has_position => {
            None
        }
        Level::Error => Some(Rank::Reported),
        // A search hit.
        Level::Unstated if line.has_position && looks_like_code(line.body) => None,
        Level::Unstated if line.has_position && text.contains("_test.go:") => Some(Rank::Worded),
        // Docstrings list exceptions in the same form, but indented and without a package.
        Level::Unstated
            if is_exception && text.starts_with("    ") && line.body.starts_with(char::is_uppercase) =>
        {
            Some(Rank::Worded)
        }
        Level::Unstated if is_exception => Some(Rank::Logged),
        Level::Unstated if looks_like_code(line.body) => None,
        Level::Unstated if cues.has(Cue::Symptom) => {
            Some(if line.is_logged { Rank::Logged } else { Rank::Reported })
        }
        Level::Unstated => {
            (cues.has(Cue::Complaint) || line.body.starts_with("ORA-")).then_some(Rank::Worded)
        }
    }
}

fn looks_like_code(body: &str) -> bool {
    ["//", "# ", "+ ", "\"", "raise ", "throw ", "return ", "assert ", "if ", "echo "]
        .iter()
        .any(|start| body.starts_with(start))
        || body.ends_with([';', '{'])
        || body.ends_with("\")")
        || body.contains(" = ")
}
