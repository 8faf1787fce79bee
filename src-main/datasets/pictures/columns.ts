/** The parts of a file's survey that find its columns of pictures, and the answers that go with them. */
import type { Question } from '../../contract/dataset'
import { isPictureName } from '../../contract/picture'
import type { Json } from '../../formats/json'
import { isDataUrl } from '../../formats/picture-file'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { holdsMedia, suggestedBy } from '../accounting/names'
import type { Cells } from '../files/format'
import { FOLDER_COLUMNS } from '../files/class-folders'
import { storedPicture } from '../files/stored-folder'
import { isBlank, Reads } from '../shapes/cell'
import { ignoredBy, meaningOf, plainName } from '../shapes/columns'
import { columnLocator, partsOf } from '../shapes/mapped'
import { type RowSource, SURVEYED, type Surveyor, TRIAL_ROWS, tryReading } from '../surveying'
import { isNamedLikeClass } from '../task/answers'
import type { PictureFinder } from './finder'
import { isUsualPictureColumn, isWebAddress, referencesIn } from './references'

/** How many of a column's values are looked for on the disk. They are taken from all over the sample. */
const TRIED_VALUES = 20

/** Says whether the rows can be read as text without a column. */
type IsUnread = (column: string) => boolean

/** The values that are not blank, for each column of the sample. */
function valuesByColumn(sample: Cells[]): Map<string, Json[]> {
  const columns = new Map<string, Json[]>()
  for (const { column, value } of sample.flat()) {
    if (!columns.has(column)) columns.set(column, [])
    if (!isBlank(value)) columns.get(column)!.push(value)
  }
  return columns
}

/**
 * `sure` is for a column that is named like pictures and has some. `likely` is for one whose pictures are there under a
 * name such as `id`, or are not there, in rows that cannot be read without it. Films and sounds are neither.
 */
function evidenceIn(column: string, values: Json[], finder: PictureFinder, isUnread: IsUnread) {
  const tried = values.filter((_, index) => index % Math.ceil(values.length / TRIED_VALUES) === 0)
  const found = attempt(() => tried.flatMap(referencesIn).map(({ path }) => path))
  if (found instanceof RowProblem || found.length === 0 || /video|audio/i.test(column)) return undefined
  if (found.some((reference) => /^data:image\//i.test(reference))) return 'sure'
  if (meaningOf(column) !== undefined) return undefined
  const [isMedia, isCalledSo] = [tried.some((value) => holdsMedia(column, value)), suggestedBy(column)('media')]
  const hasExtensions = found.filter((each) => isPictureName(each.replace(/\?.*/, ''))).length >= found.length / 2
  if (!hasExtensions && !isMedia && !/(id|name|file|path)$/.test(plainName(column))) return undefined
  if (!isMedia && !isCalledSo && isUnread(column)) return undefined

  function isThere(reference: string): boolean {
    if (isWebAddress(reference)) return isMedia && (hasExtensions || isCalledSo)
    const isPicture = (path: string) =>
      isCalledSo || isPictureName(reference) || isPictureName(path) || path === storedPicture(finder.folder, reference)
    return !isDataUrl(reference) && finder.find(reference).some(isPicture)
  }
  if (found.some(isThere)) return isMedia || isCalledSo ? 'sure' : 'likely'
  return hasExtensions && !isUnread(column) && /\D/.test(column) ? 'likely' : undefined
}

/** The columns that `map.image` names, or undefined if there are none such. Rows with no picture may lack them. */
function mappedColumns(sample: Cells[], image: NonNullable<NonNullable<RowSource['map']>['image']>) {
  const all = [...valuesByColumn(sample).keys()].map((column) => ({ column, value: null }))
  const found = attempt(() => columnLocator()(new Reads(all, () => false).columns, image, 'image'))
  if (!(found instanceof RowProblem)) return found.map(({ column }) => column)
  const names = partsOf(image).map(String)
  return sample.length === SURVEYED.rows && names.every(isUsualPictureColumn) ? names : undefined
}

type Settings = Pick<RowSource, 'map' | 'ignore' | 'asText' | 'textOnly' | 'trainedColumns'>

/** Names the columns of pictures. The result is undefined if `map.image` names a column that the file lacks. */
export function findPictureColumns(
  sample: Cells[],
  { map = {}, ignore, asText, textOnly, trainedColumns }: Settings,
  finder: PictureFinder,
  isUnread: IsUnread,
): string[] | undefined {
  if (map.image !== undefined) return mappedColumns(sample, map.image)
  if (finder.origin.isFolder) return [FOLDER_COLUMNS.picture]
  if (asText || map.text !== undefined) return []
  const columns = valuesByColumn(sample)
  const mapped = Object.values(map).flatMap((column) => (column === undefined ? [] : partsOf(column).map(String)))
  const isTaken = ignoredBy([...(ignore ?? []), ...mapped])
  const free = [...columns.keys()].filter((column, at) => !isTaken(column) && !mapped.includes(String(at + 1)))
  const trained = (trainedColumns?.image ?? []).flatMap((name) =>
    free.filter((column) => plainName(column) === plainName(name)),
  )
  if (trained.length > 0) return trained

  const evidence = free.map((column) => ({ column, found: evidenceIn(column, columns.get(column)!, finder, isUnread) }))
  const named = (wanted: string) => evidence.flatMap(({ column, found }) => (found === wanted ? column : []))
  const sure = named('sure').filter((column) => !textOnly || !isUnread(column))
  // `image_1` and `image_2` go together. Beside `image`, a `mask` or an `image_url` is something else, and is asked about.
  const stemOf = (column: string) => plainName(column).replace(/\d+$/, '')
  const usual = sure.find(isUsualPictureColumn)
  const first = usual ?? sure[0] ?? named('likely')[0]
  if (first !== undefined)
    return free.filter((column) => column === first || (/\D/.test(first) && stemOf(column) === stemOf(first)))
  // In a mixture of rows, the first that has a picture may come after the sample.
  const late = ['image', 'images'].filter((name) => !isTaken(name) && !columns.get(name)?.length)
  return textOnly ? [] : late.filter((name) => !columns.has(name) || sample.length === SURVEYED.rows)
}

function whichAnswer(candidates: string[], { map, ignore = [] }: RowSource): Question {
  const answers = candidates.slice(0, 20).map((column) => ({
    label: quoted(column),
    reading: {
      map: { ...map, answer: column },
      ignore: [...ignore, ...candidates.filter((other) => other !== column)],
    },
  }))
  const text = `Which column should the model learn to give for each picture: ${answers.map(({ label }) => label).join(' or ')}?`
  return { column: candidates[0]!, may_be: 'answer', text, answers }
}

const isNamedAnswer = (column: string) =>
  isNamedLikeClass(column) || suggestedBy(column)('answer') || /^(text|captions?)$/.test(plainName(column))

/** Beside pictures, the answers may have any name, and there may be no prompt. */
export const answersToPictures: Surveyor = (sample, source, name) => {
  const { pictureColumns = [], map = {}, trainedColumns, asTasks } = source
  const shown = sample.filter((cells) =>
    cells.some(({ column, value }) => pictureColumns.includes(column) && !isBlank(value)),
  )
  if (shown.length === 0 || map.answer !== undefined || map.chosen !== undefined) return undefined
  const columns = [...valuesByColumn(shown)].flatMap(([column, values]) => (values.length > 0 ? column : []))
  const [trial] = tryReading(shown.slice(0, TRIAL_ROWS), source)
  const isShaped = columns.some((column) =>
    /^(messages|conversations|chosen|rejected|answer)$/.test(meaningOf(column) ?? ''),
  )
  if (isShaped || (trial && !('task' in trial.row))) return undefined

  const isTaken = ignoredBy([
    ...(source.ignore ?? []),
    ...pictureColumns,
    ...Object.values(map).flatMap((column) => partsOf(column).map(String)),
  ])
  const rest = columns.filter((column) => !isTaken(column) && /^(label|text|)$/.test(meaningOf(column) ?? ''))
  const named = rest.filter(isNamedAnswer)
  const hasPrompt =
    map.prompt !== undefined || columns.some((column) => /^(prompt|instruction|input)$/.test(meaningOf(column) ?? ''))
  // A text with a label beside it is what the label is about, together with the picture.
  const text =
    !hasPrompt && named.some(isNamedLikeClass) ? named.find((column) => meaningOf(column) === 'text') : undefined
  const trained = rest.filter((column) => trainedColumns?.answer?.join() === column)
  const plain = rest.filter((column) => !suggestedBy(column)('metadata'))
  const choices = asTasks ? [named.filter(isNamedLikeClass)] : [trained, named, plain, rest]
  const candidates = choices.map((each) => each.filter((column) => column !== text)).find((each) => each.length > 0)
  if (!candidates) return undefined

  const [answer] = candidates as [string]
  const prompt = text === undefined ? {} : { prompt: text }
  const implied = { map: { ...map, ...prompt, answer } }
  if (candidates.length > 1)
    return { implied, question: whichAnswer(candidates, { ...source, map: { ...map, ...prompt } }) }
  const asked = [...pictureColumns, ...(text === undefined ? [] : [text])].map(quoted).join(' with ')
  return {
    implied,
    note: `In ${name}, ${quoted(answer)} is taken as the answer to ${asked}.`,
    hasLabels: isNamedLikeClass(answer),
  }
}
