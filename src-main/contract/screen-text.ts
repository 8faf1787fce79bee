/**
 * Words the services' messages for the app. They are written for the command line, so they name flags, commands and
 * recipe keys, none of which a screen has. Stored failures and warnings are covered too, as this runs when they are shown.
 */
import type { Failure } from './errors'
import { Recipe } from './recipe'

/** What the app offers in place of a command or a key. The advice replaces the whole sentence that names it. */
const alternatives: [named: RegExp, advice: string][] = [
  [/report it .*`whetstone doctor`/, 'If it happens again, report it with what “This computer” shows.'],
  [/`whetstone model list`/, 'Your models are on the Models page.'],
  [/`whetstone model add\b/, 'Add it on the Models page, by its first part if it has several.'],
  [/`whetstone runs (list|watch)\b/, 'Your runs are on the Runs page.'],
  [/`whetstone forecast\b/, "Use it in the Forecast tab of the run's page."],
  [
    /`whetstone agent tools\b/,
    'If you trust that, agree to it under “What will be started or contacted”, here or in the Environment step.',
  ],
  [/`whetstone serve`/, 'Open the whole address that the server printed.'],
  [/`from: run-/, 'You can continue the run from its page, or repeat it with changes.'],
]

/** Stands in for advice of which nothing is left without its flag. */
const PLAIN_ADVICE = 'Change that, and try again.'

/** A flag or a command in backticks. A hint may also name a flag without them. */
const MARKED = /`(--[a-z]|whetstone\b)/
const MARKED_OR_BARE = /`(--[a-z]|whetstone\b)|(?<=^|[ (])--[a-z]/

/** Where a clause about a flag can be cut from the advice before it, as in "Choose one with `--sheet`". */
const JOINT = /(?:[:;]|,? \(|,? (?:or|and|with|using|through|by|in|as)\b|,)(?= |`|(?<=\())/g

/** Blanks the text inside quotation marks, which is the user's own, and keeps every position. */
const unquoted = (text: string) => text.replace(/"[^"]*"|“[^”]*”/g, (quoted) => '_'.repeat(quoted.length))

function sentencesOf(text: string): string[] {
  const bare = unquoted(text).replace(/`[^`]*`/g, (code) => '_'.repeat(code.length))
  const starts = [0, ...[...bare.matchAll(/[.?] +(?=\S)/g)].map((end) => end.index + end[0].length)]
  return starts.map((start, index) => text.slice(start, starts[index + 1]))
}

function withoutCommandLine(sentence: string, pattern: RegExp): string {
  const bare = unquoted(sentence)
  const gap = sentence.endsWith(' ') ? ' ' : ''
  const advice = alternatives.find(([named]) => named.test(bare))?.[1]
  if (advice) return advice + gap
  const at = bare.search(pattern)
  if (at < 0) return sentence
  const joint = [...bare.slice(0, at + 1).matchAll(JOINT)].at(-1)
  const kept = sentence.slice(0, joint?.index ?? 0)
  // "To replace it" or "If it is slow" says nothing once the clause that follows it has gone.
  const isFragment = kept === '' || (/^(To|If|For|When|With|Or)\b/.test(kept) && !kept.includes(', '))
  return isFragment ? '' : `${kept}.${gap}`
}

/** Replaces each recipe key in backticks with the title that the settings form gives it. */
export function withTitles(text: string): string {
  const bare = unquoted(text)
  return text.replace(/`(\w+)(?:: ([\w.]+))?`/g, (code, key: string, value: string | undefined, at: number) => {
    const title = Object.hasOwn(Recipe.shape, key) && Recipe.shape[key as keyof Recipe].meta()?.title
    if (!title || bare[at] !== '`') return code
    const name = /(^|[.?] )$/.test(text.slice(0, at)) ? title : title.toLowerCase()
    return value === undefined ? name : `${name} to ${value}`
  })
}

function reword(text: string, pattern: RegExp): string {
  const sentences = sentencesOf(text).map((sentence) => withoutCommandLine(sentence, pattern))
  return withTitles(sentences.join('').trim())
}

/** A warning, a note or a row's reason, as a screen shows it. */
export const screenText = (text: string) => reword(text, MARKED) || (text && PLAIN_ADVICE)

/** A failure as a screen shows it. Its message is never cut, since that may quote what another program printed. */
export function screenFailure({ code, message, hint }: Failure): Failure {
  return {
    code,
    message: withTitles(message),
    hint: reword(hint, MARKED_OR_BARE) || (hint && PLAIN_ADVICE),
  }
}
