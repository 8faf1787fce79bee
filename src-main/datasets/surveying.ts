/** What the surveyors of a file share. survey.ts has the table of them. */
import type { Question, Reading } from '../contract/dataset'
import { attempt, RowProblem } from '../formats/row-problem'
import type { DataSource } from './cells'
import type { Cells } from './files/format'
import { ignoredBy } from './shapes/columns'
import { rowReader, type RowSettings, type ShapedRow } from './shapes/row-reader'

/** A data source, and what the method that it is read for says about its rows. */
export interface RowSource extends DataSource, Pick<RowSettings, 'environment' | 'pictureColumns' | 'pictureQuestion'> {
  /** Reads a row with a `text` as a document, whatever stands beside it. */
  asText?: boolean
  /** Leaves a column of pictures unread if the rows can do without it, as for a model that reads only text. */
  textOnly?: boolean
  /** Reads a prompt that has no answer as a task, among the conversations, since a teacher will answer it. */
  keepsPrompts?: boolean
}

/** The options that a file implies, and the note or the question that goes with them. */
export interface Survey {
  implied?: Reading
  note?: string
  question?: Question
  /** Unused columns that the survey has accounted for, and that are not to be asked about again. */
  explained?: string[]
  /** Whether the answers are known to be labels. */
  hasLabels?: boolean
  pictureColumns?: string[] | undefined
  hasPictures?: boolean
  /** Whether the rows are the pictures of a folder. */
  isFolder?: boolean
}

/** The most rows, and the most characters, that are held in memory to survey a file. */
export const SURVEYED = { rows: 1000, characters: 4_000_000 }
/** Texts that are longer than this on average are taken as documents, and a category beside them as metadata. */
export const MAX_LABELLED_CHARACTERS = 2000
/** How many rows are read to learn the shape of a file. */
export const TRIAL_ROWS = 20

export type Surveyor = (sample: Cells[], source: RowSource, name: string) => Survey | undefined

export function tryReading(sample: Cells[], settings: RowSettings): ShapedRow[] {
  const read = rowReader(settings)
  return sample
    .map((cells) => attempt(() => read(cells)))
    .filter((row): row is ShapedRow => !(row instanceof RowProblem))
}

/** The names of the first row's columns that are not ignored, and do not hold its pictures. */
export const columnsOf = ([first]: Cells[], { ignore, pictureColumns = [] }: RowSource) =>
  first!.map(({ column }) => column).filter((column) => !ignoredBy(ignore)(column) && !pictureColumns.includes(column))
