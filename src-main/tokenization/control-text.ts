/**
 * A template writes control tokens as text, and a message may quote that same text. So messages are disguised before
 * rendering, which leaves the template's own control tokens as the only ones in the result.
 */
import type { ControlToken, Vocabulary } from './vocabulary'

/** Unicode keeps these two for a program's internal use. A character is disguised as its code between them. */
const open = '\ufdd0'
const close = '\ufdd1'
const disguised = new RegExp(`${open}(\\d+)${close}`, 'g')

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
}

export class ControlText {
  private readonly byText: Map<string, ControlToken>
  private readonly anyControl: RegExp
  private readonly startOfControl: RegExp

  constructor(private readonly vocabulary: Vocabulary) {
    this.byText = new Map(vocabulary.controls.map((control) => [control.text, control]))
    const longestFirst = [...this.byText.keys()].sort((one, other) => other.length - one.length)
    const choices = longestFirst.map(escapeRegExp).join('|') || '(?!)'
    this.anyControl = new RegExp(`(${choices})`)
    this.startOfControl = new RegExp(`(?=${choices}|${open})[^]`, 'g')
  }

  /** A copy of a JSON value in which no text, and no key, spells a control token. */
  disguise<Value>(value: Value): Value {
    if (typeof value === 'string') {
      return value.replace(this.startOfControl, (first) => `${open}${first.charCodeAt(0)}${close}`) as Value
    }
    if (Array.isArray(value)) return value.map((item: unknown) => this.disguise(item)) as Value
    if (typeof value !== 'object' || value === null) return value
    return Object.fromEntries(Object.entries(value).map((entry) => this.disguise(entry))) as Value
  }

  firstControl(rendered: string): ControlToken | undefined {
    return this.byText.get(this.anyControl.exec(rendered)?.[0] ?? '')
  }

  /**
   * Gives the tokens that llama.cpp would. It splits at control tokens only, since spans tokenized apart can differ
   * from the whole. Past `limit` tokens the result is cut short, but it is still longer than `limit`.
   */
  tokenize(rendered: string, limit: number, continuing = false): number[] {
    // The factor leaves room for disguises.
    const enough = (limit + 1) * this.vocabulary.longestToken * 4
    const spans = rendered.slice(0, enough).split(this.anyControl)
    return spans.flatMap((span, index) => {
      if (index % 2 === 1) return this.byText.get(span)!.id
      const kept = this.byText.get(spans[index - 1] ?? '')?.absorbsSpace ? span.trimStart() : span
      const text = kept.replace(disguised, (_, code: string) => String.fromCharCode(Number(code)))
      return this.vocabulary.tokenize(text, continuing && index === 0)
    })
  }
}
