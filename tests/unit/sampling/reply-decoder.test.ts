import { expect, test } from 'vitest'
import { type Pieces, ReplyDecoder } from '../../../src-main/sampling/reply-decoder'

function decode(tokenizer: string, texts: string[], kinds: Record<string, ReturnType<Pieces['kindOf']>> = {}) {
  const decoder = new ReplyDecoder({
    tokenizer,
    textOf: (token) => texts[token]!,
    kindOf: (token) => kinds[texts[token]!] ?? (texts[token]!.startsWith('<0x') ? 'byte' : 'normal'),
  })
  return texts.map((_, token) => decoder.next(token))
}

test('a character comes whole with the last of its byte-level tokens', () => {
  expect(decode('gpt2', ['ĠðŁ', 'ĺ', 'ĢÃ', '©Ċ', 'ÃŃ'])).toEqual([' ', '', '😀', 'é\n', 'í'])
})

test('a space before punctuation is kept', () => {
  expect(decode('gpt2', ['a', 'Ġ!=', 'Ġ.', 'b']).join('')).toBe('a != .b')
})

test("SentencePiece's bytes join up, and only its first space is dropped", () => {
  expect(decode('llama', ['▁Caf', '<0xC3>', '<0xA9>', '▁au'])).toEqual(['Caf', '', 'é', ' au'])
})

test('a control token is silent, and an added token is as written', () => {
  expect(decode('gpt2', ['<|pad|>', '<é>'], { '<|pad|>': 'control', '<é>': 'verbatim' })).toEqual(['', '<é>'])
})
