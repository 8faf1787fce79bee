/** Keeps count of what became of each file and each column, as a dataset's rows are read. */
import {
  type Accounting,
  type DataRow,
  type FileRows,
  kindOf,
  type Question,
  type Unused,
} from '../../contract/dataset'
import { isBuiltIn, isPromptsOnly } from '../../contract/environments'
import { quoted } from '../../formats/row-problem'
import { nameOf } from '../cells'
import { limits } from '../limits'
import type { ReadRow } from '../rows'
import { isBlank } from '../shapes/cell'
import { ignoredBy, looksLikeList, plainName } from '../shapes/columns'
import { MAX_LABELLED_CHARACTERS, type RowSource } from '../survey'
import { Evidence } from './evidence'
import { suggestedBy } from './names'
import { questionAbout, type Setting, unusedOptionColumns } from './questions'

interface Entry {
  evidence: Evidence
  /** How many rows have a value in it, by file. */
  rows: Map<string | undefined, number>
  setting: Pick<Setting, 'kind' | 'replyColumn' | 'reading'>
  /** The number of the last row that was counted, since a key may be in several messages of one row. */
  countedAt: number
}

export class Ledger {
  private readonly files = new Map<string | undefined, FileRows>()
  private readonly entries = new Map<string, Entry>()
  /** The questions that came up in reading a file, by column. */
  private readonly asked = new Map<string, Question>()
  private readonly explained = new Set<string>()
  private readonly seen = { usable: 0, lists: 0, letters: 0, textCharacters: 0, hasLabels: false, isOverfull: false }

  constructor(private readonly source: RowSource) {}

  /** Counts a row. `row` is what it gave, or undefined if it cannot be used. */
  add({ place: { file }, unread, replyColumn, survey }: ReadRow, row: DataRow | undefined): void {
    const counts = this.files.get(file) ?? { file: file ?? nameOf(this.source), rows: 0, usable: 0 }
    this.files.set(file, counts)
    counts.rows++
    const { question, implied, explained = [] } = survey
    for (const column of explained) this.explained.add(column)
    if (question && !this.asked.has(question.column))
      this.asked.set(question.column, { ...question, ...(file !== undefined && { file }) })
    if (!row) return
    counts.usable++
    this.seen.usable++
    this.seen.hasLabels ||= 'label' in row
    if ('text' in row) this.seen.textCharacters += row.text.length
    if ('messages' in row && looksLikeList(row.messages.at(-1)!.content)) this.seen.lists++
    if ('messages' in row && /^[A-J]$/i.test(row.messages.at(-1)!.content)) this.seen.letters++

    for (const { path, value, isColumn } of unread) {
      let entry = this.entries.get(path)
      this.seen.isOverfull ||= !entry && this.entries.size >= limits.columns
      if (!entry && this.seen.isOverfull) continue
      entry ??= {
        evidence: new Evidence(path, isColumn),
        rows: new Map(),
        setting: { kind: kindOf(row), replyColumn, reading: { ...this.source, map: implied?.map ?? this.source.map } },
        countedAt: 0,
      }
      this.entries.set(path, entry)
      entry.evidence.add(value, row)
      const counted = !isBlank(value) && entry.countedAt !== this.seen.usable
      if (counted) entry.countedAt = this.seen.usable
      entry.rows.set(file, (entry.rows.get(file) ?? 0) + Number(counted))
    }
  }

  /** The unused columns that the user has not said to ignore. */
  private get open(): Entry[] {
    const isIgnored = ignoredBy(this.source.ignore)
    return [...this.entries.values()].filter(({ evidence }) => !isIgnored(evidence.path))
  }

  /** Notes about the reading options that had nothing to act on, as when a name is misspelt. */
  get idleOptions(): string[] {
    const { ignore = [], good_labels } = this.source
    const unused = new Set([...this.entries.keys()].map(plainName))
    const idle = ignore.filter((name) => !unused.has(plainName(name))).map(quoted)
    if (this.seen.usable === 0) return []
    return [
      idle.length > 0 && `\`ignore\` has no effect on ${idle.join(', ')}, which no row has, or which is mapped.`,
      good_labels !== undefined &&
        !this.seen.hasLabels &&
        '`good_labels` has no effect, since no column is the `label`.',
    ].filter((note) => note !== false)
  }

  /** The doubts that the user must settle before the rows so far are trained on. */
  get questions(): Question[] {
    const { source, seen, open } = this
    // A user's own environment is given every column, and may read any of them.
    if (source.environment !== undefined && !isBuiltIn(source.environment)) return [...this.asked.values()]
    const columns = open.flatMap(({ evidence }) => (evidence.isColumn ? evidence : []))
    const optionColumns = unusedOptionColumns(columns, open[0]?.setting.replyColumn, seen.letters === seen.usable)
    const doubts = open.flatMap(({ evidence, setting, rows }) => {
      if (this.explained.has(evidence.path)) return []
      const question = questionAbout(evidence, {
        ...setting,
        mayBeExamples: setting.kind === 'text' && !source.asText && source.map?.text === undefined,
        hasShortTexts: seen.textCharacters <= MAX_LABELLED_CHARACTERS * seen.usable,
        optionColumns,
      })
      const [file] = rows.keys()
      // Bare prompts have no use for an answer, so a column that may be one is only named.
      if (question?.may_be === 'answer' && isPromptsOnly(source.environment)) return []
      return question ? { ...question, ...(file !== undefined && { file }) } : []
    })
    return [...this.asked.values(), ...doubts].slice(0, limits.questions)
  }

  /** Notes about the rows as a whole. */
  get notes(): string[] {
    const { usable, lists, isOverfull } = this.seen
    const { environment } = this.source
    const [first] = this.entries.values()
    const reasoning = this.open.find(
      ({ evidence: { path, isColumn, isNumeric }, setting }) =>
        setting.kind === 'chat' && isColumn && !isNumeric && suggestedBy(path)('reasoning'),
    )
    return [
      reasoning !== undefined && `To train on ${quoted(reasoning.evidence.path)} as well, map it as the \`reasoning\`.`,
      first?.setting.kind === 'tasks' &&
        !this.source.keepsPrompts &&
        !isBuiltIn(environment) &&
        'An environment of your own is given every column of a task, including those listed as unused.',
      usable > 0 &&
        lists === usable &&
        'Every answer is a list, and the model will learn to reply with such a list. If its items are alternatives, give each its own row, or the best and the worst as a pair.',
      isOverfull &&
        `Over ${limits.columns.toLocaleString('en')} columns and keys are not used, and only the first are named.`,
    ].filter((note) => note !== false)
  }

  get accounting(): Accounting {
    const isIgnored = ignoredBy(this.source.ignore)
    const unused = [...this.entries].flatMap(([column, entry]) =>
      [...entry.rows].map(([file, rows]): Unused => ({
        column,
        ...(file !== undefined && { file }),
        rows,
        ignored: isIgnored(column),
      })),
    )
    return { unused, questions: this.questions, files: [...this.files.values()] }
  }
}

/** Adds the accounting of a held-out file to that of the training data. */
export function withHeldOut(training: Accounting, heldOut: Accounting): Accounting {
  const file = heldOut.files[0]?.file
  // A `map` applies to the training data too, so a column that only the held-out file has can only be ignored.
  const questions = heldOut.questions
    .filter(({ column }) => !training.questions.some((question) => question.column === column))
    .map((question) => ({ file, ...question, answers: question.answers.filter(({ reading }) => !reading.map) }))
  return {
    unused: [...training.unused, ...heldOut.unused.map((unused) => ({ file, ...unused }))],
    questions: [...training.questions, ...questions],
    files: [...training.files, ...heldOut.files],
  }
}
