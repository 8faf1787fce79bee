import type { Example } from '../../../src-main/tokenization/token-file'
import type { Vocabulary } from '../../../src-main/tokenization/vocabulary'

const FIRST_CONTROL = 0x11_0000

/** A vocabulary with one token for each character, so that tests can read tokens back as text. */
export function letters(template: string | undefined, { bos = '', eos = '</s>', others = [] as string[] } = {}) {
  const texts = [...new Set([eos, bos, ...others, ...(template?.match(/<\|\w+\|>|<\w+_of_turn>/g) ?? [])])].filter(
    Boolean,
  )
  const controls = texts.map((text, index) => ({
    id: FIRST_CONTROL + index,
    text,
    endsReply: text === eos,
    absorbsSpace: false,
  }))
  const textOf = (tokens: Iterable<number>) =>
    [...tokens].map((id) => texts[id - FIRST_CONTROL] ?? String.fromCodePoint(id)).join('')
  const vocabulary: Vocabulary = {
    ...{ name: 'The model', template, contextLength: 9999, controls, longestToken: 32, addsBos: bos !== '' },
    ...{ bos: controls.find(({ text }) => text === bos), eos: controls[0] },
    tokenize: (text) => [...text].map((letter) => letter.codePointAt(0)!),
    detokenize: textOf,
    isUntrained: () => false,
  }
  /** Shows the text of an example, with each trained span «marked». */
  const show = ({ tokens, trained }: Example) =>
    [...tokens]
      .map((id, at) => (trained[at] ? `«${textOf([id])}»` : textOf([id])))
      .join('')
      .replaceAll('»«', '')
  return { vocabulary, textOf, show }
}
