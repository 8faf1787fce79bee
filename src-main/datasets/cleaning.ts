/** The optional changes to a row's text. Every pattern is bounded, so that no text can make it slow. */
import { type Cleaning, type DataRow, type Message } from '../contract/dataset'
import { RowProblem } from '../formats/row-problem'

const LETTER = String.raw`\p{sc=Latin}`
/** In Latin letters, since Chinese and Japanese put no space around one. A git remote and `logo@2x.png` are none. */
const EMAIL = new RegExp(
  String.raw`(?<![${LETTER}\d._%+-])[${LETTER}\d._%+-]{1,64}@(?:[${LETTER}\d-]{1,63}\.){1,8}${LETTER}{2,24}` +
    String.raw`(?<!\.(?:png|jpe?g|gif|svg|webp))(?!\.?${LETTER}|:[\w-]{1,64}/)`,
  'gu',
)

/** With a country code, as North America writes them, or with a trunk zero. Other runs of digits may be an order's number. */
const PHONE =
  /(?<![\w/+-]|\d[., ])(?:\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d{1,12}(?:[ .-]\d{2,8}){0,5}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|\(?0\d{1,4}\)?(?:[ ./-]\d{2,8}){1,4}|0[1-9]\d{8,9})(?![\w-]|[.,:/]\d)/g
const isPhone = (text: string) =>
  /^(\D*\d){9,15}\D*$/.test(text) && !/^\d\d[./-]\d\d[./-]\d{4} |^\+\d\.\d{11}/.test(text)

const OPENER = '(?:On|Am|Le|El|Op|Il) '
const WROTE = String.raw`(?:wrote|schrieb[^\n:]{0,100}|a écrit|escribió|schreef[^\n:]{0,100}|ha scritto) ?: *$`
/** A mail program may wrap it onto a second line. The group is there when a quotation follows. */
const ATTRIBUTION = new RegExp(
  String.raw`^${OPENER}(?=[^\n]{0,200}\d)[^\n]{0,400}?(?:\n(?!${OPENER})[^\n]{0,200}?)?${WROTE}(\n{1,3}>)?`,
  'gm',
)

/** "On 3 May 1890 he wrote:" has no address, no time of day and no quotation marked after it. */
function attributionIn(text: string): number | undefined {
  for (const found of text.matchAll(ATTRIBUTION)) if (found[1] ?? /@|\d:\d\d/.test(found[0])) return found.index
  return undefined
}

/** Each starts the part of a mail that is no longer its writer's message. */
const ENDINGS = [
  /^[-_ ]{2,40}(Original Message|Forwarded message|Ursprüngliche Nachricht)[-_ ]{2,40}$/im,
  /^(_{5,80}\n)?(From|Von|De) ?: [^\n]{1,200}\n(Sent|Date|Gesendet|Envoyé) ?: /m,
  /^-- ?$/m,
  /^(Sent from my|Get Outlook for) [^\n]{1,30}$/m,
]
const SIGN_OFF =
  /^ *((best|kind|warm) (regards|wishes)|regards|best(?=,)|cheers|(yours )?sincerely|(many )?thanks|thank you)[,!]? *$/i
const SIGNATURE = { lines: 6, characters: 60, wordsOfName: 3 }

/** Where a closing phrase starts that only a name and the like follow, or else the number of lines. */
function signOffIn(lines: string[]): number {
  const at = lines.findLastIndex((line) => SIGN_OFF.test(line))
  const after = lines.slice(at + 1).filter((line) => line.trim() !== '')
  const isSignature =
    after.length <= SIGNATURE.lines &&
    (after[0] ?? '').trim().split(' ').length <= SIGNATURE.wordsOfName &&
    after.every((line) => line.length <= SIGNATURE.characters && !/[?!]$|(\S+ ){3}\S+\.$/.test(line))
  return at > 0 && isSignature ? at : lines.length
}

function withoutQuotes(given: string): string {
  const text = given.replaceAll('\r\n', '\n')
  const ends = ENDINGS.map((pattern) => pattern.exec(text)?.index ?? text.length)
  const lines = text.slice(0, Math.min(attributionIn(text) ?? Infinity, ...ends)).split('\n')
  // A quotation in the middle of a message is being answered, and stays. So does Python's prompt.
  const own = lines.slice(0, lines.findLastIndex((line) => line.trim() !== '' && !/^>(?!>> )/.test(line)) + 1)
  const kept = own.slice(0, signOffIn(own)).join('\n').trimEnd()
  return kept === text.trimEnd() ? given : kept
}

const steps: Record<Exclude<Cleaning, 'duplicates'>, (text: string) => string> = {
  quotes: withoutQuotes,
  emails: (text) => (text.includes('@') ? text.replace(EMAIL, '[email]') : text),
  phones: (text) => text.replace(PHONE, (found) => (isPhone(found) ? '[phone]' : found)),
}

/** A copy of a row with each list of messages changed. */
export function withMessages(row: DataRow, change: (messages: Message[], isOpening: boolean) => Message[]): DataRow {
  if ('text' in row) return row
  if ('messages' in row) return { ...row, messages: change(row.messages, true) }
  if ('task' in row) return { task: { ...row.task, prompt: change(row.task.prompt, true) } }
  const prompt = change(row.prompt, true)
  if ('label' in row) return { ...row, prompt, completion: change(row.completion, false) }
  return { ...row, prompt, chosen: change(row.chosen, false), rejected: change(row.rejected, false) }
}

/** A row that has its own system prompt keeps it. */
export function withSystem(row: DataRow, content: string): DataRow {
  return withMessages(row, (messages, isOpening) =>
    isOpening && messages[0]?.role !== 'system' ? [{ role: 'system', content }, ...messages] : messages,
  )
}

export interface Change {
  before: string
  after: string
}

/** Adds each text that it changes to `changes`. */
export function clean(row: DataRow, wanted: Cleaning[], changes: Change[]): DataRow {
  function tidy(before: string, isMail: boolean): string {
    const names = (Object.keys(steps) as (keyof typeof steps)[]).filter(
      (name) => wanted.includes(name) && (isMail || name !== 'quotes'),
    )
    const after = names.reduce((text, name) => steps[name](text), before)
    if (after === before) return before
    changes.push({ before, after })
    if (after.trim() === '') throw new RowProblem('One of its messages is nothing but quoted mail or a signature.')
    return after
  }
  // An address that is hidden in a request has to be hidden in the call that it leads to.
  const deep = <Value>(value: Value): Value => {
    if (typeof value === 'string') return tidy(value, false) as Value
    if (typeof value !== 'object' || value === null) return value
    return (
      Array.isArray(value)
        ? value.map(deep)
        : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, deep(item)]))
    ) as Value
  }
  if ('text' in row) return { text: tidy(row.text, true) }
  return withMessages(row, (messages) =>
    messages.map(({ role, content, ...rest }) => ({
      role,
      content: tidy(content, role === 'user' || role === 'assistant'),
      ...deep(rest),
    })),
  )
}
