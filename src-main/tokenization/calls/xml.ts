/**
 * Qwen3.5's `<function=f>\n<parameter=a>\n1\n</parameter>\n</function>`. A string has no quotes, so only the tool's
 * schema tells the text `1` from the number.
 */
import { type CallSyntax, JSON_QUOTING } from './syntax'

export const xml: CallSyntax = {
  notation: {
    brackets: ['', ''],
    key: ['<parameter=', '>\n'],
    ending: '\n</parameter>\n',
    separator: '',
    quoting: [{ mark: '', escapes: false, endsBefore: ['\n</parameter>'] }],
    nested: { quoting: [JSON_QUOTING], quotesKeys: true },
  },
}
