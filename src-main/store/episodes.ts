/**
 * Stores RL episodes and their turns, in groups: the rollouts of one task in one round. An episode is inserted whole
 * when it ends, and its primary key prevents duplicates.
 */
import type { GroupSummary } from '../contract/agent'
import { TaskRow } from '../contract/dataset'
import type { EpisodeRecord, TurnRecord } from '../contract/episode-record'
import { picturesIn, withoutPictureMarks } from '../contract/picture'
import { type Database, write } from './database'

/** Identifies a round of training rollouts. With `held_out`, it identifies an evaluation, and `round` is the step. */
export interface RoundKey {
  run: string
  held_out: boolean
  round: number
}

type Row = Record<string, unknown>

const PROMPT_PREVIEW_CHARACTERS = 300

const toBlob = (values: Int32Array | Float32Array) => Buffer.from(values.buffer)
/** Copies a blob, since SQLite's buffer may not be aligned for a typed array. */
const aligned = (blob: unknown) => Uint8Array.from(blob as Buffer).buffer
const readInt32s = (blob: unknown) => [...new Int32Array(aligned(blob))]
const parseJson = <Value>(text: unknown) => JSON.parse(text as string) as Value

export function insertEpisodes(db: Database, run: string, held_out: boolean, episodes: readonly EpisodeRecord[]): void {
  const addGroup = db.prepare<unknown[], number>(
    `INSERT INTO episode_groups (run, held_out, round, task) VALUES (?, ?, ?, ?)
     ON CONFLICT DO UPDATE SET task = task RETURNING id`,
  )
  const addEpisode = db.prepare('INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)')
  const addTurn =
    db.prepare(`INSERT INTO turns ("group", attempt, turn, action, observation, reward, policy_version, valid, said, replaced,
       prompt, unhinted, tokens, log_probabilities, reason, pictures, cut_off)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`)
  write(db, () => {
    for (const { round, task, attempt, status, reward, success, hinted, failure, opening, score, turns } of episodes) {
      const group = addGroup.pluck().get(run, Number(held_out), round, task)
      addEpisode.run(
        group,
        attempt,
        status,
        reward,
        success,
        Number(hinted),
        failure,
        JSON.stringify(opening),
        score ?? null,
      )
      turns.forEach((turn, index) =>
        addTurn.run(
          ...[
            group,
            attempt,
            index,
            turn.action,
            turn.observation,
            turn.reward,
            turn.policy_version,
            Number(turn.valid),
          ],
          ...[turn.said, turn.replaced].map((value) => JSON.stringify(value)),
          ...[turn.prompt, turn.unhinted, turn.tokens].map((tokens) => tokens && toBlob(Int32Array.from(tokens))),
          toBlob(Float32Array.from(turn.log_probabilities)),
          turn.reason ?? null,
          turn.pictures ? JSON.stringify(turn.pictures) : null,
          Number(turn.cut_off ?? false),
        ),
      )
    }
  })
}

function turnFromRow({
  group: _group,
  attempt: _attempt,
  turn: _turn,
  reason,
  pictures,
  cut_off,
  ...row
}: Row): TurnRecord {
  return {
    ...(row as unknown as TurnRecord),
    valid: row.valid === 1,
    ...(typeof reason === 'string' && { reason }),
    ...(pictures !== null && { pictures: parseJson<TurnRecord['pictures']>(pictures) }),
    ...(cut_off === 1 && { cut_off: true }),
    said: parseJson(row.said),
    replaced: parseJson(row.replaced),
    prompt: readInt32s(row.prompt),
    unhinted: row.unhinted === null ? null : readInt32s(row.unhinted),
    tokens: readInt32s(row.tokens),
    log_probabilities: [...new Float32Array(aligned(row.log_probabilities))],
  }
}

export function readGroup(db: Database, group: number): EpisodeRecord[] {
  const episodes = db.prepare<[number], Row>(
    `SELECT task, round, attempt, status, reward, success, hinted, failure, opening, score
     FROM episodes JOIN episode_groups ON id = "group" WHERE id = ? ORDER BY attempt`,
  )
  const turns = db.prepare<unknown[], Row>('SELECT * FROM turns WHERE "group" = ? AND attempt = ? ORDER BY turn')
  return episodes.all(group).map(({ score, ...row }) => ({
    ...(row as unknown as EpisodeRecord),
    ...(typeof score === 'number' && { score }),
    hinted: row.hinted === 1,
    opening: parseJson(row.opening),
    turns: turns.all(group, row.attempt).map(turnFromRow),
  }))
}

/** Lists group ids by round and then by task, so that the order does not depend on when episodes ended. */
export function listGroups(
  db: Database,
  { run, held_out, round }: Omit<RoundKey, 'round'> & Partial<RoundKey>,
): number[] {
  const query = `SELECT id FROM episode_groups WHERE run = ? AND held_out = ? AND round BETWEEN ? AND ? ORDER BY round, task`
  return db
    .prepare<unknown[], number>(query)
    .pluck()
    .all(run, Number(held_out), round ?? 0, round ?? Number.MAX_SAFE_INTEGER)
}

export function readRound(db: Database, key: RoundKey): EpisodeRecord[][] {
  return listGroups(db, key).map((group) => readGroup(db, group))
}

export function findGroupTask(db: Database, run: string, group: number): TaskRow | undefined {
  const query = 'SELECT content FROM tasks JOIN episode_groups USING (run, task) WHERE run = ? AND id = ?'
  const content = db.prepare<[string, number], string>(query).pluck().get(run, group)
  return content === undefined ? undefined : TaskRow.parse(JSON.parse(content))
}

/** Returns one page of group summaries, newest round first, and the total number of groups. */
export function summarizeGroups(db: Database, run: string, held_out: boolean, skip: number, count: number) {
  const rows = db.prepare<unknown[], { id: number; round: number; content: string; rewards: string }>(
    `SELECT id, round, content, (SELECT json_group_array(reward ORDER BY attempt) FROM episodes WHERE "group" = id) AS rewards
     FROM episode_groups JOIN tasks USING (run, task) WHERE run = ? AND episode_groups.held_out = ?
     ORDER BY round DESC, task LIMIT ? OFFSET ?`,
  )
  const groups = rows.all(run, Number(held_out), count, skip).map(({ id, round, content, rewards }): GroupSummary => {
    const messages = parseJson<TaskRow>(content).prompt
    const asked = messages.findLast(({ role }) => role === 'user')?.content ?? ''
    const pictures = picturesIn(messages)
    const prompt = (pictures.length > 0 ? withoutPictureMarks(asked) : asked).slice(0, PROMPT_PREVIEW_CHARACTERS)
    return { group: id, round, prompt, ...(pictures.length > 0 && { pictures }), rewards: parseJson(rewards) }
  })
  return { groups, total: listGroups(db, { run, held_out }).length }
}

export function deleteRound(db: Database, { run, held_out, round }: RoundKey): void {
  const remove = db.prepare('DELETE FROM episode_groups WHERE run = ? AND held_out = ? AND round = ?')
  write(db, () => remove.run(run, Number(held_out), round))
}

/** Deletes the held-out episodes of steps after `step`. They evaluated weights that resuming from `step` discards. */
export function deleteHeldOutEpisodesAfter(db: Database, run: string, step: number): void {
  db.prepare('DELETE FROM episode_groups WHERE run = ? AND held_out = 1 AND round > ?').run(run, step)
}
