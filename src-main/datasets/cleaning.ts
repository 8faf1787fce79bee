/**
 * Optional cleaning of a row's text: it removes quoted mail and signatures, and masks email addresses and phone
 * numbers. Every pattern has bounded repetition, so that no input can cause catastrophic backtracking.
 */
import { type Cleaning, type DataRow, type Message } from '../contract/dataset'
import { RowProblem } from '../formats/row-problem'

const LETTER = String.raw`\p{sc=Latin}`
/**
 * Matches an email address. Only Latin letters count, since Chinese and Japanese put no space around an address. A git
 * remote and a file name such as `logo@2x.png` do not match.
 */
const EMAIL = new RegExp(
  String.raw`(?<![${LETTER}\d._%+-])[${LETTER}\d._%+-]{1,64}@(?:[${LETTER}\d-]{1,63}\.){1,8}${LETTER}{2,24}` +
    String.raw`(?<!\.(?:png|jpe?g|gif|svg|webp))(?!\.?${LETTER}|:[\w-]{1,64}/)`,
  'gu',
)

/**
 * Matches a phone number that has a country code, the North American layout, or a leading trunk zero. Other runs of
 * digits are left alone, since they may be order numbers.
 */
const PHONE =
  /(?<![\w/+-]|\d[., ])(?:\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d{1,12}(?:[ .-]\d{2,8}){0,5}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|\(?0\d{1,4}\)?(?:[ ./-]\d{2,8}){1,4}|0[1-9]\d{8,9})(?![\w-]|[.,:/]\d)/g
/** Checks a match of `PHONE`: it must have 9 to 15 digits, and must not be a date or a decimal number. */
const isPhone = (text: string) =>
  /^(\D*\d){9,15}\D*$/.test(text) && !/^\d\d[./-]\d\d[./-]\d{4} |^\+\d\.\d{11}/.test(text)

const OPENER = '(?:On|Am|Le|El|Op|Il) '
const WROTE = String.raw`(?:wrote|schrieb[^\n:]{0,100}|a écrit|escribió|schreef[^\n:]{0,100}|ha scritto) ?: *$`
/**
 * Matches the line that introduces quoted mail, such as "On 3 June, Ada wrote:". A mail program may wrap it onto a
 * second line. The capture group is set when a line that starts with `>` follows.
 */
const ATTRIBUTION = new RegExp(
  String.raw`^${OPENER}(?=[^\n]{0,200}\d)[^\n]{0,400}?(?:\n(?!${OPENER})[^\n]{0,200}?)?${WROTE}(\n{1,3}>)?`,
  'gm',
)

/**
 * Returns the offset of the first attribution line. It must have an email address, a time of day or a quotation after
 * it, so that prose such as "On 3 May 1890 he wrote:" is kept.
 */
function findAttribution(text: string): number | undefined {
  for (const found of text.matchAll(ATTRIBUTION)) if (found[1] ?? /@|\d:\d\d/.test(found[0])) return found.index
  return undefined
}

/** Each pattern marks where the sender's own text ends, and a forwarded mail, a signature or a footer begins. */
const END_MARKERS = [
  /^[-_ ]{2,40}(Original Message|Forwarded message|Ursprüngliche Nachricht)[-_ ]{2,40}$/im,
  /^(_{5,80}\n)?(From|Von|De) ?: [^\n]{1,200}\n(Sent|Date|Gesendet|Envoyé) ?: /m,
  /^-- ?$/m,
  /^(Sent from my|Get Outlook for) [^\n]{1,30}$/m,
]
const SIGN_OFF =
  /^ *((best|kind|warm) (regards|wishes)|regards|best(?=,)|cheers|(yours )?sincerely|(many )?thanks|thank you)[,!]? *$/i
const SIGNATURE = { lines: 6, characters: 60, wordsOfName: 3 }

/**
 * Returns the index of the line with a closing phrase, such as "Kind regards", if only a signature follows it. Returns
 * the number of lines otherwise.
 */
function findSignOff(lines: string[]): number {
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
  const ends = END_MARKERS.map((pattern) => pattern.exec(text)?.index ?? text.length)
  const lines = text.slice(0, Math.min(findAttribution(text) ?? Infinity, ...ends)).split('\n')
  // Only trailing `>` lines are dropped: a quotation in the middle of a message is being answered, so it stays. Lines
  // with Python's `>>>` prompt stay too.
  const unquoted = lines.slice(0, lines.findLastIndex((line) => line.trim() !== '' && !/^>(?!>> )/.test(line)) + 1)
  const kept = unquoted.slice(0, findSignOff(unquoted)).join('\n').trimEnd()
  return kept === text.trimEnd() ? given : kept
}

const steps: Record<Exclude<Cleaning, 'duplicates'>, (text: string) => string> = {
  quotes: withoutQuotes,
  emails: (text) => (text.includes('@') ? text.replace(EMAIL, '[email]') : text),
  phones: (text) => text.replace(PHONE, (found) => (isPhone(found) ? '[phone]' : found)),
}

/**
 * Returns a copy of a row with `change` applied to each of its lists of messages. `startsConversation` is true for a
 * prompt or a whole conversation, and false for a reply.
 */
export function mapMessages(
  row: DataRow,
  change: (messages: Message[], startsConversation: boolean) => Message[],
): DataRow {
  if ('text' in row) return row
  if ('messages' in row) return { ...row, messages: change(row.messages, true) }
  if ('task' in row) return { task: { ...row.task, prompt: change(row.task.prompt, true) } }
  const prompt = change(row.prompt, true)
  if ('label' in row) return { ...row, prompt, completion: change(row.completion, false) }
  return { ...row, prompt, chosen: change(row.chosen, false), rejected: change(row.rejected, false) }
}

/** Adds a system prompt to a row, unless the row has its own. */
export function withSystemPrompt(row: DataRow, content: string): DataRow {
  return mapMessages(row, (messages, startsConversation) =>
    startsConversation && messages[0]?.role !== 'system' ? [{ role: 'system', content }, ...messages] : messages,
  )
}

export interface Change {
  before: string
  after: string
}

/** Applies the `wanted` cleaning steps to a row, and appends each text that they changed to `changes`. */
export function clean(row: DataRow, wanted: Cleaning[], changes: Change[]): DataRow {
  function cleanText(before: string, isMail: boolean): string {
    const names = (Object.keys(steps) as (keyof typeof steps)[]).filter(
      (name) => wanted.includes(name) && (isMail || name !== 'quotes'),
    )
    const after = names.reduce((text, name) => steps[name](text), before)
    if (after === before) return before
    changes.push({ before, after })
    if (after.trim() === '') throw new RowProblem('One of its messages is nothing but quoted mail or a signature.')
    return after
  }
  // Tool calls are cleaned too: an address that is masked in a request must be masked in the call that follows.
  const cleanNested = <Value>(value: Value): Value => {
    if (typeof value === 'string') return cleanText(value, false) as Value
    if (typeof value !== 'object' || value === null) return value
    return (
      Array.isArray(value)
        ? value.map(cleanNested)
        : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, cleanNested(item)]))
    ) as Value
  }
  if ('text' in row) return { text: cleanText(row.text, true) }
  return mapMessages(row, (messages) =>
    messages.map(({ role, content, pictures, ...rest }) => ({
      role,
      content: cleanText(content, role === 'user' || role === 'assistant'),
      ...(pictures && { pictures }),
      ...cleanNested(rest),
    })),
  )
}
