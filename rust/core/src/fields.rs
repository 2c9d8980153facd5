//! Every column that any call reads, and what it holds. The package finds columns by this table.

use crate::error::Result;
use crate::evaluate::LABEL;
use crate::formulas::blend::{DISTANCE, RELEVANCE};
use crate::formulas::confidence::{CONFIRMATIONS, CONTRIBUTORS};
use crate::formulas::decay::{ACCESS_COUNT, IMPORTANCE};
use crate::formulas::discount::{AMOUNT, DELAY};
use crate::input::time::{Instants, TimeField, TimeParser};
use crate::input::{Column, Input, Rule};
use crate::scan::WHERE;
use crate::table::PINNED;

#[derive(Clone, Copy)]
pub enum Holds {
    Number(Input),
    Time(TimeField),
    /// Integers or text, which tell rows apart.
    Key,
    /// Blank text is a null.
    Name,
    /// Kept exactly.
    Text,
    /// Lists, dicts or names of things, which the bindings read cell by cell.
    Objects,
}

/// Whose field it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A drawer's, in tables, indexes and stores alike.
    Drawer,
    /// A drawer's, which only a store keeps.
    Stored,
    /// An argument of a call that is a column, or names one.
    Argument,
    Reward,
    Record,
}

pub struct Description {
    pub name: &'static str,
    pub role: Role,
    pub holds: Holds,
    /// Whether a row cannot be scored with a null here. `missing="skip"` leaves such a row out. In
    /// other fields a null is the default, unless the call requires the field.
    pub is_needed: bool,
    /// Other usual names, without case, spaces or punctuation. Such a column is refused unless it
    /// is read, so adding one breaks programs.
    pub look_alikes: &'static str,
    /// Those that count only where drawers are added.
    pub look_alikes_in_add: &'static str,
    /// Whether a name that is a letter off is a look-alike too.
    pub typos_count: bool,
}

const fn field(name: &'static str, holds: Holds) -> Description {
    Description {
        name,
        role: Role::Drawer, // `fields!` puts in the real one
        holds,
        is_needed: false,
        look_alikes: "",
        look_alikes_in_add: "",
        typos_count: true,
    }
}

const fn number(input: Input) -> Description {
    field(input.name, Holds::Number(input))
}

const fn time(time: TimeField) -> Description {
    field(time.name(), Holds::Time(time))
}

impl Description {
    const fn needed(self) -> Self {
        Self { is_needed: true, ..self }
    }

    const fn also(self, look_alikes: &'static str) -> Self {
        Self { look_alikes, ..self }
    }

    const fn also_in_add(self, look_alikes_in_add: &'static str) -> Self {
        Self { look_alikes_in_add, ..self }
    }

    /// For a name that ordinary words are a letter away from.
    const fn but_no_typos(self) -> Self {
        Self { typos_count: false, ..self }
    }
}

macro_rules! fields {
    ($($role:ident { $($field:ident = $description:expr,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($($field,)*)*
        }

        impl Field {
            pub const ALL: &[Self] = &[$($(Self::$field,)*)*];
        }

        static TABLE: &[Description] = &[$($(Description { role: Role::$role, ..$description },)*)*];
    };
}

const CREATED_AT: Description =
    time(TimeField::CreatedAt).also("created createdon creationdate creationtime");
const LAST_ACCESSED_AT: Description = time(TimeField::LastAccessedAt).also(
    "lastaccessed lastaccess lastaccesstime lastaccessedon lastaccessedtime lastaccessdate
    lastaccesseddate lastaccessat accessedat accessed lastused lastusedat lastrecalledat
    lastretrievedat",
);

fields! {
    Drawer {
        Id = field("id", Holds::Key).but_no_typos(),
        Importance = number(IMPORTANCE)
            .needed()
            .also("importancescore importancevalue importancelevel importanceweight important"),
        CreatedAt = CREATED_AT.needed(),
        LastAccessedAt = LAST_ACCESSED_AT,
        AccessCount = number(ACCESS_COUNT).also(
            "accesses numaccesses timesaccessed accesscounter recallcount retrievalcount hitcount
            usecount",
        ),
        Domain = field("domain", Holds::Name).also("domainname category"),
        Group = field("group", Holds::Key)
            .also("groupid groupname")
            .also_in_add("user userid username tenant tenantid tenantname owner ownerid orgid organizationid
                accountid workspaceid namespace customerid",),
        Pinned = number(PINNED).also("ispinned pin"),
        ExpiresAt = time(TimeField::ExpiresAt).also(
            "expires expire expireson expiresdate expiry expiryat expirydate expirytime expiration
            expirationat expirationdate expirationtime expiredate expiretime validuntil validto
            invalidat",
        ),
    }
    Stored {
        Content = field("content", Holds::Text).also("text memory pagecontent contents document documents")
            .but_no_typos(),
        Metadata = field("metadata", Holds::Objects).also("metadatas").but_no_typos(),
        Vector = field("vector", Holds::Objects).also("embedding embeddings vectors").but_no_typos(),
        FactKey = field("fact_key", Holds::Name).but_no_typos(),
        Episode = field("episode", Holds::Name).but_no_typos(),
    }
    Argument {
        Rest = field("rest", Holds::Objects),
        Relevance = number(RELEVANCE).needed(),
        Distance = number(DISTANCE).needed(),
        Where = number(WHERE).needed(),
        Per = field("per", Holds::Key),
        LatestPer = field("latest_per", Holds::Key),
        Query = field("query", Holds::Key).needed(),
        Label = number(LABEL).needed(),
        AskedAt = time(TimeField::AskedAt).needed(),
    }
    Reward {
        RewardId = field("id", Holds::Name).but_no_typos(),
        RewardLabel = field("label", Holds::Name),
        Amount = number(AMOUNT),
        Delay = number(DELAY),
        RewardDomain = field("domain", Holds::Name).also("domainname"),
        DiscountRate = number(Input::new("discount_rate", Rule::NonNegative)).also("rate"),
    }
    Record {
        Key = field("key", Holds::Name),
        Source = field("source", Holds::Objects),
        RecordContent = field("content", Holds::Text),
        RefUrl = field("ref_url", Holds::Name),
        Contributors = field("contributors", Holds::Objects),
        ConfirmationCount = number(CONFIRMATIONS).also("confirmations"),
        ContributorCount = number(CONTRIBUTORS),
        Confirmed = number(Input::new("confirmed", Rule::Flag)),
        ChallengeCount = number(Input::new("challenge_count", Rule::Count)),
        LastChallenged = time(TimeField::LastChallenged),
        RecordCreatedAt = CREATED_AT,
        RecordLastAccessedAt = LAST_ACCESSED_AT,
    }
}

impl Field {
    #[inline]
    pub fn description(self) -> &'static Description {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// The rows among the first `len` of its column that have no value.
    pub fn null_rows(self, column: Column, parser: &TimeParser, len: usize) -> Result<Vec<usize>> {
        match self.description().holds {
            Holds::Number(input) => input.missing_rows(&column, len),
            Holds::Time(field) => Instants { field, column, parser }.missing_rows(len),
            Holds::Key | Holds::Name | Holds::Text | Holds::Objects => column.null_rows(len),
        }
    }
}
