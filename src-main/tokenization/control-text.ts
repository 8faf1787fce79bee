/**
 * A template writes control tokens (special tokens, such as `<|im_end|>`) as text, and a message may contain that same
 * text. So messages are escaped before rendering, and only the template's own control tokens are tokenized as such.
 */
import type { Message } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { partsOf } from '../contract/picture'
import { escapeRegExp } from '../formats/regexp'
import { RowProblem } from '../formats/row-problem'
import { joinTexts, layOut } from './pictures/tiles'
import type { ControlToken, Vocabulary } from './vocabulary'

/**
 * A character is escaped as its decimal code between these two Unicode noncharacters, which are reserved for a
 * program's internal use.
 */
const open = '\ufdd0'
const close = '\ufdd1'
const escaped = new RegExp(`${open}(\\d+)${close}`, 'g')
/** A picture goes through the template as its hash and size, between the same two. No escaped text can spell that. */
const placeholder = new RegExp(`${open}([\\da-f]{64} \\d+ \\d+)${close}`)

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

  /** Copies a JSON value, escaping the first character of each control token in its strings and keys. */
  escape<Value>(value: Value): Value {
    if (typeof value === 'string') {
      return value.replace(this.startOfControl, (first) => `${open}${first.charCodeAt(0)}${close}`) as Value
    }
    if (Array.isArray(value)) return value.map((item: unknown) => this.escape(item)) as Value
    if (typeof value !== 'object' || value === null) return value
    return Object.fromEntries(Object.entries(value).map((entry) => this.escape(entry))) as Value
  }

  /** Writes the pictures of a message, which has been escaped, into its text. */
  placePictures({ pictures, ...message }: Message): Message {
    if (!pictures?.length) return message
    if (!this.vocabulary.vision) {
      const problem = `A conversation has a picture, and ${this.vocabulary.name} reads only text.`
      throw new WhetstoneError('no_mmproj', problem, 'Choose a model that reads pictures.')
    }
    const parts = partsOf({ ...message, pictures }).map((part) =>
      typeof part === 'string' ? part : `${open}${part.sha256} ${part.width} ${part.height}${close}`,
    )
    return { ...message, content: parts.join('') }
  }

  /** Throws unless `rendered` has every picture that `placePictures` wrote into the messages. */
  checkPicturesShown(messages: Message[], rendered: string): void {
    if (!this.vocabulary.vision) return
    const placed = messages.flatMap(({ content }) => content.match(new RegExp(placeholder, 'g')) ?? [])
    if (!placed.every((picture) => rendered.includes(picture)))
      throw new RowProblem("It has a picture in a message that the model's chat template leaves out.")
  }

  firstControl(rendered: string): ControlToken | undefined {
    return this.byText.get(this.anyControl.exec(rendered)?.[0] ?? '')
  }

  /**
   * Tokenizes rendered text as llama.cpp would, and undoes the escapes. The text is split only at control tokens, since
   * spans tokenized separately can differ from the whole. A result of over `limit` tokens may be cut short, but is
   * still longer than `limit`. `continuing` is as in `Vocabulary.tokenize`.
   */
  tokenize(rendered: string, limit: number, continuing = false): number[] {
    // Cut very long text before tokenizing it. The factor of 4 allows for the length of escapes.
    const enough = (limit + 1) * this.vocabulary.longestToken * 4
    return this.withTiles(rendered.slice(0, enough)).flatMap((part, index) =>
      typeof part === 'string' ? this.tokenizeText(part, continuing && index === 0) : part,
    )
  }

  /** Replaces each picture by its markers, which join the text around them, and the tokens of its tiles. */
  private withTiles(rendered: string): (string | number[])[] {
    const parts = rendered.split(placeholder).flatMap((span, index) => (index % 2 === 0 ? [span] : this.layOut(span)))
    return joinTexts(parts).map((part) => (typeof part === 'string' ? part : part.tokens))
  }

  private layOut(picture: string) {
    const [sha256, width, height] = picture.split(' ')
    return layOut({ sha256: sha256!, width: Number(width), height: Number(height) }, this.vocabulary.vision!)
  }

  private tokenizeText(rendered: string, continuing: boolean): number[] {
    const spans = rendered.split(this.anyControl)
    return spans.flatMap((span, index) => {
      if (index % 2 === 1) return this.byText.get(span)!.id
      const kept = this.byText.get(spans[index - 1] ?? '')?.absorbsSpace ? span.trimStart() : span
      const text = kept.replace(escaped, (_, code: string) => String.fromCharCode(Number(code)))
      return this.vocabulary.tokenize(text, continuing && index === 0)
    })
  }
}
