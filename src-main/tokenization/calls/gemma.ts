/** Gemma 4's `<|tool_call>call:f{a:1,b:<|"|>text<|"|>}<tool_call|>`. Its quote is a token, so nothing is escaped. */
import type { CallSyntax } from './syntax'

const quoting = [{ mark: '<|"|>', escapes: false }]

export const gemma: CallSyntax = {
  notation: {
    brackets: ['{', '}'],
    key: ['', ':'],
    ending: '',
    separator: ',',
    quoting,
    nested: { quoting, quotesKeys: false },
    sortsKeys: true,
  },
}
