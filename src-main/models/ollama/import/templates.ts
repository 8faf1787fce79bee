/**
 * Chat templates for Ollama's files, many of which have none because Ollama builds their prompts in Go. Each lays out
 * a conversation as its publisher's template does. None describes tools, so those are written as plain text.
 */

/** Joins Jinja fragments. Text is written as expressions, so that no setting for white space changes it. */
const jinja = (...parts: string[]) => parts.join('')
const each = (...body: string[]) => jinja('{% for message in messages %}', ...body, '{% endfor %}')
const prompting = (...body: string[]) => jinja('{% if add_generation_prompt %}', ...body, '{% endif %}')
const write = (expression: string) => `{{ ${expression.replaceAll('\n', '\\n')} }}`

const GEMMA_ROLE = "('model' if message.role == 'assistant' else message.role)"
const IS_THINKING = 'enable_thinking is defined and enable_thinking'

const gemma3 = jinja(
  write('bos_token'),
  each(
    "{% if message.role != 'system' %}",
    write(`'<start_of_turn>' + ${GEMMA_ROLE} + '\n'`),
    "{% if loop.index0 == 1 and messages[0].role == 'system' %}",
    write("messages[0].content + '\n\n'"),
    '{% endif %}',
    write("(message.content | trim) + '<end_of_turn>\n'"),
    '{% elif not loop.first %}',
    write("raise_exception('A system message must come first.')"),
    '{% endif %}',
  ),
  prompting(write("'<start_of_turn>model\n'")),
)

/** The larger models are prompted with an empty thought when they are not to think. */
const gemma4 = ({ isSmall }: { isSmall: boolean }) =>
  jinja(
    write('bos_token'),
    `{% set thinks = ${IS_THINKING} %}`,
    "{% if thinks and messages[0].role != 'system' %}",
    write("'<|turn>system\n<|think|>\n<turn|>\n'"),
    '{% endif %}',
    each(
      write(`'<|turn>' + ${GEMMA_ROLE} + '\n'`),
      write("'<|think|>\n' if thinks and loop.first and message.role == 'system' else ''"),
      write("(message.content | trim) + '<turn|>\n'"),
    ),
    // The small models' template must name the channel too, since that is how their reasoning's syntax is found.
    prompting(write("'<|turn>model\n'"), write(`'' if thinks or ${isSmall} else '<|channel>thought\n<channel|>'`)),
  )

const mistral3 = jinja(
  write('bos_token'),
  each(
    "{% if message.role == 'system' %}",
    write("'[SYSTEM_PROMPT]' + message.content + '[/SYSTEM_PROMPT]'"),
    "{% elif message.role == 'assistant' %}",
    write('message.content + eos_token'),
    '{% else %}',
    write("'[INST]' + message.content + '[/INST]'"),
    '{% endif %}',
  ),
)

const chatMl = jinja(
  each(write("'<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n'")),
  prompting(write("'<|im_start|>assistant\n'")),
)

const lfm2 = jinja(write('bos_token'), chatMl)

/** Only the last reply keeps its thoughts. */
const qwen35 = jinja(
  each(
    write("'<|im_start|>' + message.role + '\n'"),
    "{% if message.role == 'assistant' and loop.last %}",
    write("'<think>\n' + ((message.reasoning_content or '') | trim) + '\n</think>\n\n'"),
    '{% endif %}',
    write("(message.content | trim) + '<|im_end|>\n'"),
  ),
  prompting(
    write("'<|im_start|>assistant\n<think>\n'"),
    `{% if not (${IS_THINKING}) %}`,
    write("'\n</think>\n\n'"),
    '{% endif %}',
  ),
)

const gptOss = jinja(
  write("'<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n'"),
  write(`'Knowledge cutoff: 2024-06\nCurrent date: ' + strftime_now('%Y-%m-%d') + '\n\nReasoning: medium\n\n'`),
  write("'# Valid channels: analysis, commentary, final. Channel must be included for every message.<|end|>'"),
  each(
    "{% if message.role == 'system' %}",
    write("'<|start|>developer<|message|># Instructions\n\n' + message.content + '\n\n<|end|>'"),
    "{% elif message.role == 'assistant' %}",
    '{% set ends = loop.last and not add_generation_prompt %}',
    '{% if ends and message.thinking %}',
    write("'<|start|>assistant<|channel|>analysis<|message|>' + message.thinking + '<|end|>'"),
    '{% endif %}',
    write("'<|start|>assistant<|channel|>final<|message|>' + message.content + ('<|return|>' if ends else '<|end|>')"),
    '{% else %}',
    write("'<|start|>user<|message|>' + message.content + '<|end|>'"),
    '{% endif %}',
  ),
  prompting(write("'<|start|>assistant'")),
)

export const templates = { gemma3, gemma4, mistral3, lfm2, chatMl, qwen35, gptOss }
