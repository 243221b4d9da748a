//! The key that the rewordings of one question share.

use super::key::digest;
use super::{Key, Kind, Request, Section};
use crate::phrasing;

impl Request {
    /// A key for this caller that is equal when only the wording of the one question differs.
    ///
    /// `None` unless the conversation is a single piece of text from the user that may be reworded.
    pub fn rewording_key(&self, scope: &Key) -> Option<Key> {
        let (question, before) = self.blocks.split_last()?;
        let is_alone = before.last().is_none_or(|block| block.section != Section::Messages);
        if !is_alone
            || question.section != Section::Messages
            || question.kind != Kind::Text
            || question.from_model
        {
            return None;
        }
        let span = question.text.clone()?;
        let wording = phrasing::wording(&serde_json::from_slice::<String>(&self.body[span.clone()]).ok()?)?;
        let mut instructions = before.iter().filter(|block| block.section == Section::System);
        if instructions
            .any(|block| phrasing::works_on_wording(&String::from_utf8_lossy(&self.body[block.span.clone()])))
        {
            return None;
        }
        let rest = Self::scan([&self.body[..span.start], b"\"\"", &self.body[span.end..]].concat()).ok()?;
        Some(digest([b"rewording".as_slice(), &rest.key(scope, 0), wording.as_bytes()].into_iter()))
    }
}
