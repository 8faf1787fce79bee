/**
 * The schema's migrations, in order. `PRAGMA user_version` is the number that have been applied. Never change a
 * released entry: append a new one. Times are ISO 8601 in UTC, and booleans are 0 or 1.
 */
export const migrations: readonly string[] = [
  `
  CREATE TABLE models (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    path TEXT NOT NULL,
    managed INTEGER NOT NULL,
    architecture TEXT NOT NULL,
    quant TEXT NOT NULL,
    parameters INTEGER NOT NULL,
    context_length INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    file_stamp TEXT NOT NULL DEFAULT '', -- while it is unchanged, the file need not be hashed again
    source_stamp TEXT NOT NULL DEFAULT '', -- the same for the local files that it was converted from
    created_at TEXT NOT NULL
  ) STRICT;

  CREATE TABLE datasets (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    kind TEXT NOT NULL,
    "rows" INTEGER NOT NULL,
    usable INTEGER NOT NULL,
    map TEXT NOT NULL, -- JSON
    created_at TEXT NOT NULL
  ) STRICT;

  CREATE TABLE runs (
    position INTEGER PRIMARY KEY AUTOINCREMENT, -- the order of the queue
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    recipe TEXT NOT NULL, -- JSON, with its defaults filled in
    model_id TEXT,
    model_name TEXT,
    model_sha256 TEXT,
    progress TEXT, -- JSON
    ending TEXT, -- the status that it has been asked to end with
    data TEXT, -- JSON
    data_sha256 TEXT,
    steps INTEGER NOT NULL DEFAULT 0,
    total_steps INTEGER,
    tokens INTEGER NOT NULL DEFAULT 0,
    seconds REAL NOT NULL DEFAULT 0,
    peak_mb REAL,
    device TEXT,
    kernels TEXT,
    "before" TEXT, -- JSON
    "after" TEXT, -- JSON
    checkpoint INTEGER,
    resumes TEXT NOT NULL DEFAULT '[]', -- JSON
    warnings TEXT NOT NULL DEFAULT '[]', -- JSON
    failure TEXT, -- JSON
    created_at TEXT NOT NULL,
    ended_at TEXT,
    revision INTEGER NOT NULL DEFAULT 0 -- grows with each change, which is how other hosts notice one
  ) STRICT;

  CREATE TABLE metrics (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    step INTEGER NOT NULL,
    loss REAL,
    learning_rate REAL NOT NULL,
    grad_norm REAL,
    tokens INTEGER NOT NULL,
    seconds REAL NOT NULL,
    measures TEXT NOT NULL, -- JSON, since each method has measures of its own
    PRIMARY KEY (run, step)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE evaluations (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    step INTEGER NOT NULL,
    score TEXT NOT NULL, -- JSON, since each method has scores of its own
    PRIMARY KEY (run, step)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE samples (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    step INTEGER NOT NULL,
    replies TEXT NOT NULL, -- JSON
    PRIMARY KEY (run, step)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE checkpoints (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    step INTEGER NOT NULL,
    sha256 TEXT NOT NULL, -- of its state file, which holds the hashes of its other files
    PRIMARY KEY (run, step)
  ) STRICT, WITHOUT ROWID;
  `,
  `
  CREATE TABLE tasks (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    task INTEGER NOT NULL, -- from 1
    held_out INTEGER NOT NULL,
    content TEXT NOT NULL, -- JSON
    PRIMARY KEY (run, task)
  ) STRICT;

  CREATE TABLE episode_groups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL,
    held_out INTEGER NOT NULL,
    round INTEGER NOT NULL, -- for a held-out task, the step that it scored
    task INTEGER NOT NULL,
    UNIQUE (run, held_out, round, task),
    FOREIGN KEY (run, task) REFERENCES tasks (run, task) ON DELETE CASCADE
  ) STRICT;
  CREATE INDEX groups_of_task ON episode_groups (run, task);

  CREATE TABLE episodes (
    "group" INTEGER NOT NULL REFERENCES episode_groups (id) ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    status TEXT NOT NULL,
    reward REAL,
    success REAL,
    hinted INTEGER NOT NULL,
    failure TEXT,
    opening TEXT NOT NULL, -- JSON: its first messages, tools and action schema
    PRIMARY KEY ("group", attempt)
  ) STRICT;

  CREATE TABLE turns (
    "group" INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    action TEXT NOT NULL,
    observation TEXT,
    reward REAL NOT NULL,
    policy_version INTEGER NOT NULL,
    valid INTEGER NOT NULL,
    said TEXT NOT NULL, -- JSON: the action as a message
    replaced TEXT NOT NULL, -- JSON: the messages that took the conversation's place, or null
    prompt BLOB NOT NULL, -- little-endian i32, as are the next two
    unhinted BLOB,
    tokens BLOB NOT NULL,
    log_probabilities BLOB NOT NULL, -- little-endian f32
    PRIMARY KEY ("group", attempt, turn),
    FOREIGN KEY ("group", attempt) REFERENCES episodes ("group", attempt) ON DELETE CASCADE
  ) STRICT;

  CREATE TABLE approvals (
    sha256 TEXT PRIMARY KEY, -- of an MCP server's command, arguments, variables and folder, or its address
    created_at TEXT NOT NULL
  ) STRICT;
  `,
  `
  ALTER TABLE datasets ADD COLUMN choices TEXT NOT NULL DEFAULT '{}'; -- JSON: its sheet, and the speakers to learn from
  `,
  `
  ALTER TABLE turns ADD COLUMN reason TEXT; -- why the action was invalid, or the environment's reason for its reward
  `,
  `
  ALTER TABLE runs ADD COLUMN task TEXT; -- the kind of task that was found in the data
  ALTER TABLE runs ADD COLUMN baselines TEXT NOT NULL DEFAULT '[]'; -- JSON

  CREATE TABLE results (
    run TEXT NOT NULL,
    step INTEGER NOT NULL,
    temperature REAL, -- calibrates the checkpoint's confidence in its labels
    content TEXT NOT NULL, -- JSON
    PRIMARY KEY (run, step),
    FOREIGN KEY (run, step) REFERENCES checkpoints (run, step) ON DELETE CASCADE
  ) STRICT;
  `,
  `
  -- Recipes may name more LoRA targets, and turn thinking on or off.
  `,
  `
  ALTER TABLE models ADD COLUMN mmproj TEXT; -- JSON: the file with which it reads pictures
  ALTER TABLE models ADD COLUMN mmproj_note TEXT; -- why it has none, or empty; null until one has been looked for
  ALTER TABLE runs ADD COLUMN mmproj_sha256 TEXT;
  ALTER TABLE turns ADD COLUMN pictures TEXT; -- JSON: those of the observation, if it has any

  ALTER TABLE runs ADD COLUMN roles TEXT NOT NULL DEFAULT '[]'; -- JSON: the other models that it uses, with their hashes
  ALTER TABLE runs ADD COLUMN reward_scale TEXT; -- JSON: how its reward model scored the starting policy's replies
  ALTER TABLE episodes ADD COLUMN score REAL; -- the reward model's, after that shift and scale
  ALTER TABLE turns ADD COLUMN cut_off INTEGER NOT NULL DEFAULT 0; -- whether the reply reached the token limit
  `,
]
