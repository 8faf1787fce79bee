/** The tools of the example MCP server, as a client of Ollama describes them. */
const tool = (name: string, description: string, argument: string) => ({
  type: 'function',
  function: {
    name,
    description,
    parameters: { type: 'object', properties: { [argument]: { type: 'string' } }, required: [argument] },
  },
})

export const tools = [
  tool('find_part', 'Gives the code of a part.', 'name'),
  tool('get_stock', 'Gives how many are left.', 'code'),
  tool('get_price', 'Gives the price.', 'code'),
]
