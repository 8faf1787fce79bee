/** Puts the pictures of a row's columns into its messages, at the places that the row marks. */
import { type DataRow, type Message, picturesOfRow } from '../../contract/dataset'
import { fromParts, partsOf, type Picture, PICTURE_MARK, PICTURE_QUESTION, questionAbout } from '../../contract/picture'
import { quoted, RowProblem } from '../../formats/row-problem'
import { mapMessages } from '../cleaning'
import { limits } from '../limits'
import { isUsualPictureColumn, referencesIn, unloaded } from '../pictures/references'
import { Cell, isBlank, type Reads } from './cell'
import { findCell, meaningOf } from './columns'
import type { Chosen } from './mapped'

/** Each family writes its own spacing around a picture, so a line break beside the mark goes with it. */
const MARK = /\n?<\|?image\|?>\n?/

const hasImageMark = (text: string) => MARK.test(text)
const mayHavePictures = ({ role }: Message) => role === 'user' || role === 'tool'
const isPlace = ({ path }: Picture) => path === ''

export function picturesInCells(cells: Cell[]): Picture[] {
  return cells.flatMap((cell) => {
    if (cell.fault) throw new RowProblem(`${quoted(cell.column)} holds ${cell.fault}.`)
    return referencesIn(cell.value)
  })
}

/** Whether a row marks the place of a picture, in its text or with a typed part. */
const marksPlace = ({ columns }: Reads) =>
  /<\|?image\|?>|"image"}|"image",/.test(JSON.stringify(columns.map(({ peek }) => peek)))

/**
 * Takes a row's pictures out of the `chosen` cells, or finds them by the survey's `names`. A row that marks a place has
 * its pictures under a usual name, even if the survey found none of them. `found` is undefined if it has no such column.
 */
export function pictureCells(reads: Reads, chosen: Chosen, names: string[] = []) {
  const taken = [...chosen.values()].flat()
  const free = reads.columns.filter((cell) => !taken.includes(cell))
  let cells = chosen.get('image') ?? free.filter(({ column }) => names.includes(column))
  chosen.delete('image')
  if (cells.length === 0) {
    const usual = free.filter(
      ({ column, peek }) => isUsualPictureColumn(column) && !isBlank(peek) && !reads.isIgnored(column),
    )
    if (usual.length > 0 && marksPlace(reads)) cells = usual
  }
  return { cells, found: cells.length > 0 ? picturesInCells(cells) : undefined }
}

/** Gives a prompt to a row that has only pictures. A system prompt says what to do, so it needs no question. */
export function withQuestion(cells: Cell[], picture: Cell, system = ''): Cell[] {
  const asking = cells.filter(({ column }) =>
    /^(prompt|instruction|input|messages|conversations)$/.test(meaningOf(column) ?? ''),
  )
  const isWhole = ({ column, peek }: Cell) =>
    /^(chosen|rejected)$/.test(meaningOf(column) ?? '') &&
    typeof peek === 'object' &&
    JSON.stringify(peek).match(/"(user|human)"/)
  if (asking.some(({ peek, fault }) => fault || !isBlank(peek)) || cells.some(isWhole)) return cells
  const isTold = system.trim() !== '' || !isBlank(findCell(cells, 'system')?.peek)
  const question = new Cell(
    picture.reads,
    'prompt',
    isTold ? PICTURE_MARK : PICTURE_QUESTION,
    undefined,
    picture.path,
    asking,
  )
  return [...cells.filter((cell) => !asking.includes(cell)), question]
}

/** Asks `question` in the place of the one that `withQuestion` gave the row. */
export function askedInstead(row: DataRow, question: string): DataRow {
  function ask({ pictures, ...message }: Message): Message {
    if (!pictures) return message
    return { ...message, ...fromParts(partsOf({ content: questionAbout(question, pictures.length), pictures })) }
  }
  return mapMessages(row, (messages, isStart) => (isStart ? messages.map(ask) : messages))
}

function withParts(message: Message, change: (part: string | Picture) => (string | Picture)[]): Message {
  return mayHavePictures(message) ? { ...message, ...fromParts(partsOf(message).flatMap(change)) } : message
}

/** Turns each `<image>` into a place for a picture. A message whose content is typed parts has its places already. */
function withMarksRead(message: Message): Message {
  if (message.pictures || !hasImageMark(message.content)) return message
  return withParts(message, (text) =>
    (text as string).split(MARK).flatMap((part, at) => (at > 0 ? [unloaded(''), part] : part)),
  )
}

function withPicturesFirst(messages: Message[], pictures: Picture[]): Message[] {
  const at = messages.findIndex(({ role }) => role === 'user')
  return messages.with(at, { ...messages[at]!, ...fromParts([...pictures, messages[at]!.content]) })
}

/**
 * `given` is undefined if the file has no column of pictures, and `<image>` is then only text. Pictures that have no
 * marks go before the first question.
 */
export function withPictures<Row extends DataRow>(shaped: Row, given: Picture[] | undefined): Row {
  const row = given ? mapMessages(shaped, (messages) => messages.map(withMarksRead)) : shaped
  const [own, queue] = [picturesOfRow(row), [...(given ?? [])]]
  const places = own.filter(isPlace).length
  if (own.length - places + queue.length > limits.pictures)
    throw new RowProblem(`It has more than ${limits.pictures} pictures.`)
  if (own.length + queue.length === 0) return shaped
  if (own.length === 0)
    return mapMessages(row, (messages, isStart) => (isStart ? withPicturesFirst(messages, queue) : messages)) as Row
  if (places !== queue.length) {
    const has = `${queue.length || 'no'} picture${queue.length === 1 ? '' : 's'}`
    throw new RowProblem(
      `It marks ${places} place${places === 1 ? '' : 's'} for a picture, as with <image>, and has ${has} to put there.`,
    )
  }
  const fill = (part: string | Picture) => [typeof part !== 'string' && isPlace(part) ? queue.shift()! : part]
  return mapMessages(row, (messages) => messages.map((each) => (each.pictures ? withParts(each, fill) : each))) as Row
}
