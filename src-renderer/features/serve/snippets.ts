/** Programs that ask a served run for a reply. They read the key from a variable, so that they are safe to share. */
export const KEY_VARIABLE = 'WHETSTONE_API_KEY'

const PROMPT = 'Your text here'

/** Keyed by language. Both arguments are made by Whetstone, so neither needs escaping. */
export const snippets = {
  Python: (url: string, model: string) => `import os
from openai import OpenAI

client = OpenAI(
    base_url="${url}",
    api_key=os.environ["${KEY_VARIABLE}"],
)
reply = client.chat.completions.create(
    model="${model}",
    messages=[{"role": "user", "content": "${PROMPT}"}],
)
print(reply.choices[0].message.content)`,

  JavaScript: (url: string, model: string) => `import OpenAI from 'openai'

const client = new OpenAI({
  baseURL: '${url}',
  apiKey: process.env.${KEY_VARIABLE},
})
const reply = await client.chat.completions.create({
  model: '${model}',
  messages: [{ role: 'user', content: '${PROMPT}' }],
})
console.log(reply.choices[0].message.content)`,

  curl: (url: string, model: string) => `curl ${url}/chat/completions \\
  -H "Authorization: Bearer $${KEY_VARIABLE}" \\
  -H 'Content-Type: application/json' \\
  -d '{"model": "${model}", "messages": [{"role": "user", "content": "${PROMPT}"}]}'`,
}
