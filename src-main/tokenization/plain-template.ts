/**
 * The chat template for a base model. It uses only ordinary words, and ends a reply with EOS, which every model has
 * learnt. An adapter could never teach the model to write a special token that pretraining left out.
 */
export const PLAIN_TEMPLATE = [
  '{%- for message in messages %}',
  "{%- if message.role == 'assistant' %}{{ 'Assistant: ' + message.content + eos_token + '\\n\\n' }}",
  "{%- elif message.role == 'system' %}{{ message.content + '\\n\\n' }}",
  "{%- else %}{{ 'User: ' + message.content + '\\n\\n' }}{% endif %}",
  '{%- endfor %}',
  "{%- if add_generation_prompt %}{{ 'Assistant:' }}{% endif %}",
].join('')
