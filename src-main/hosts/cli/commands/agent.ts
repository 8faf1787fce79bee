import type { Command } from 'commander'
import { absolute } from '../../../api/paths'
import { calls } from '../../../contract/channels'
import { checkOutput } from '../../../services/output/guard'
import { numberIn, type Setting, setOption } from '../arguments'
import { askConsent, YES_HELP } from '../consent'
import { readRecipe } from '../recipe-file'
import type { Session } from '../session'
import { count, oneLine, table } from '../text'

interface Options {
  set?: Setting[]
  out: string
  count: number
  yes?: boolean
  author?: string
  judge?: string
}

export function addAgent(program: Command, session: Session): void {
  const { output } = session
  const agent = program.command('agent').description('list MCP tools, draft tasks, and make a warm start')
  const parseCount = numberIn(calls['tasks.draft'].input.shape.count)

  /** Reads the recipe and asks for consent. It checks the output path first, since the work may take minutes. */
  async function begin(file: string | undefined, { set = [], yes, out, author }: Options) {
    checkOutput(session.app.context, absolute(out), {})
    const recipe = await readRecipe(file, set)
    // Drafting uses no judge.
    await askConsent(session, recipe.mcp_config, yes, author === undefined ? recipe : { author })
    return { recipe, out: absolute(out) }
  }

  agent
    .command('tools <config>')
    .description('list the tools of an MCP configuration, and which are on by default')
    .option('--judge <address>', "a judge's address to agree to as well")
    .option('--yes', YES_HELP)
    .action(async (config: string, { yes, judge }: Options) => {
      const path = absolute(config)
      await askConsent(session, path, yes, { judge })
      const result = await session.call('mcp.tools', { path })
      const rows = result.tools.map(({ name, server, read_only, description }) => [
        name,
        oneLine(server, 40),
        read_only ? 'on' : 'off',
        oneLine(description, 80),
      ])
      output.result(result, () => table([['TOOL', 'SERVER', 'STARTS', 'WHAT IT DOES'], ...rows]))
    })

  agent
    .command('draft [recipe]')
    .description("have a model write tasks for the recipe's MCP tools")
    .addOption(setOption())
    .requiredOption('--author <model>', 'a model, or an OpenAI-compatible address')
    .option('--author-model <name>', 'the name of the model at that address')
    .option('--count <number>', 'how many tasks', parseCount, 20)
    .requiredOption('--out <file>', 'where to write them, as JSON Lines')
    .option('--yes', YES_HELP)
    .action(async (file: string | undefined, options: Options & { author: string; authorModel?: string }) => {
      const { recipe, out } = await begin(file, options)
      const request = { author: options.author, author_model: options.authorModel, count: options.count }
      const { tasks, discarded } = await session.call('tasks.draft', {
        recipe: { environment: 'mcp', ...recipe },
        ...request,
      })
      const { path, rows } = await session.call('tasks.save', { tasks, out })
      output.result(
        { path, rows, discarded },
        () => `Wrote ${count(rows, 'task')} to ${path}, and discarded ${count(discarded)}. Read them before you train.`,
      )
    })

  agent
    .command('warm-start [recipe]')
    .description("play the known solutions of the recipe's tasks, and write them as rows for sft")
    .addOption(setOption())
    .option('--count <number>', 'how many tasks', parseCount, 32)
    .requiredOption('--out <file>', 'where to write the rows, as JSON Lines')
    .option('--yes', YES_HELP)
    .action(async (file: string | undefined, options: Options) => {
      const { path, rows, warnings } = await session.call('episodes.demonstrate', {
        ...(await begin(file, options)),
        count: options.count,
      })
      for (const warning of warnings) output.tell(`Warning: ${warning}`)
      output.result(
        { path, rows, warnings },
        () => `Wrote ${count(rows, 'row')} to ${path}. Train on them with sft, and name that run as \`from\`.`,
      )
    })
}
