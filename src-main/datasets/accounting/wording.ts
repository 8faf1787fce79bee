/** Puts what became of the columns and the files into words, for a terminal, a run's warnings and errors. */
import { stringify } from 'yaml'
import type { Accounting, Question, Unused } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { defaultMethodFor } from '../../contract/methods'
import { quoted } from '../../formats/row-problem'

/** How many files are listed by name. */
const LISTED_FILES = 20

const number = (value: number) => value.toLocaleString('en')

function listFiles(names: string[]): string {
  const more = names.length - LISTED_FILES
  return names.slice(0, LISTED_FILES).join(', ') + (more > 0 ? ` and ${number(more)} more files` : '')
}

/** Gives a line for the unused columns of each group of files. `name` is that of the data, if it is one file. */
export function describeUnused(unused: Unused[], name: string): string[] {
  const filesOf = new Map<string, string[]>()
  for (const { column, file = name } of unused)
    filesOf
      .set(column, filesOf.get(column) ?? [])
      .get(column)!
      .push(file)
  const columnsOf = new Map<string, string[]>()
  for (const [column, files] of filesOf) {
    const listed = listFiles(files)
    // A name is given whole, so that it can be copied into `map` or `ignore`.
    columnsOf
      .set(listed, columnsOf.get(listed) ?? [])
      .get(listed)!
      .push(JSON.stringify(column.slice(0, 200)))
  }
  return [...columnsOf].map(([files, columns]) => `Unused in ${files}: ${columns.join(', ')}.`)
}

/** Says how many rows of each file are usable, if there are several. Those that lost the largest share come first. */
export function describeFiles(files: Accounting['files']): string[] {
  if (files.length < 2) return []
  const ordered =
    files.length > LISTED_FILES
      ? files.toSorted((one, other) => one.usable / one.rows - other.usable / other.rows)
      : files
  return [
    `Usable rows: ${listFiles(ordered.map(({ file, rows, usable }) => `${number(usable)} of ${number(rows)} in ${file}`))}.`,
  ]
}

/** Writes an answer's options as they are given to a command, or in a recipe. */
export type Spelling = (answer: Question['answers'][number]) => string

export const inRecipe: Spelling = ({ reading, kind }) =>
  Object.entries({ ...reading, ...(kind && { method: defaultMethodFor(kind) }) })
    .map(
      ([key, value]) =>
        `\`${key}: ${stringify(value, { collectionStyle: 'flow', flowCollectionPadding: false, lineWidth: 0 }).trim()}\``,
    )
    .join(' and ')

const shellWord = (text: string) => (/^[\w.,+=/-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`)

export const asFlags: Spelling = ({ reading: { map = {}, ...others } }) => {
  const mapped = Object.entries(map).map(
    ([field, column]) => `--map ${shellWord(`${field}=${[column].flat().join('+')}`)}`,
  )
  const flags = Object.entries(others).flatMap(([key, value]) =>
    [value].flat().map((each) => `--${key.replaceAll('_', '-')} ${shellWord(String(each))}`),
  )
  return `\`${[...mapped, ...flags].join(' ')}\``
}

export const describeQuestion = ({ file, text }: Question) => (file === undefined ? text : `In ${file}: ${text}`)

export const describeAnswers = ({ answers }: Question, spell: Spelling) =>
  answers.map((answer) => `  ${answer.label}: ${answer.fetch ? '`--yes`' : spell(answer)}`)

/** The error for data with open questions. Its hint says what settles the first of them. */
export function unsettled(questions: Question[], spell: Spelling = inRecipe): WhetstoneError {
  const [first, ...others] = questions as [Question, ...Question[]]
  const more =
    others.length > 0 ? ` There is also doubt about ${others.map(({ column }) => quoted(column)).join(', ')}.` : ''
  const needsConsent = first.answers.some(({ fetch }) => fetch)
  const how =
    spell === inRecipe && !needsConsent
      ? 'Put your answer in the recipe, or give it as `--set KEY=VALUE`:'
      : 'Give your answer with these options:'
  const hint = [how, ...describeAnswers(first, spell)].join('\n')
  return new WhetstoneError(needsConsent ? 'not_approved' : 'bad_data', describeQuestion(first) + more, hint, {
    questions,
  })
}

export function checkSettled({ questions }: Pick<Accounting, 'questions'>, spell?: Spelling): void {
  if (questions.length > 0) throw unsettled(questions, spell)
}

/** Throws the question about pictures that have yet to be fetched, since their rows only seem to be unusable. */
export function checkFetched({ questions }: Pick<Accounting, 'questions'>): void {
  checkSettled({ questions: questions.filter(({ answers }) => answers.some(({ fetch }) => fetch)) })
}
