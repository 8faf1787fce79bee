/**
 * gpt-oss's Harmony, in which a call is a message to the tool. The template puts the recipient before the channel, as
 * ` to=functions.f<|channel|>commentary json<|message|>{"a": 1}`, and the model mostly puts it after.
 */
import type { CallSyntax } from './syntax'

export const harmony: CallSyntax = {
  marker: '<|channel|>commentary',
  variants: [
    { before: '<|channel|>commentary to=functions.', between: ' <|constrain|>json<|message|>' },
    { before: '<|channel|>commentary to=functions.', between: ' json<|message|>' },
    { before: 'to=functions.', between: '<|channel|>commentary <|constrain|>json<|message|>' },
  ],
  isSingle: true,
}
