import type { Command } from 'commander'
import { WhetstoneError } from '../../../contract/errors'
import { parseRecipe } from '../../../contract/recipe'
import { splitAssignment } from '../arguments'
import { follow } from '../follow'
import { readRecipe } from '../recipe-file'
import type { Session } from '../session'
import { describeRun } from '../summaries'
import { count, duration, size } from '../text'

type Setting = [key: string, value: string]

export function addTrain(program: Command, session: Session): void {
  const { output } = session
  program
    .command('train')
    .description('train an adapter; Ctrl-C stops and keeps it')
    .argument('[recipe]', 'a YAML file')
    .option('--set <key=value>', 'set a key of the recipe', (text, earlier: Setting[] = []): Setting[] => [
      ...earlier,
      splitAssignment(text, 'KEY=VALUE'),
    ])
    .option('--dry-run', 'check the recipe and the data, and estimate time and memory')
    .action(async (file: string | undefined, options: { set?: Setting[]; dryRun?: boolean }) => {
      const recipe = parseRecipe(await readRecipe(file, options.set ?? []))
      if (options.dryRun) {
        const estimate = await session.call('runs.estimate', { recipe })
        const { steps, estimated_seconds, estimated_mb } = estimate
        const cost = `${duration(estimated_seconds)} and ${size(estimated_mb * 2 ** 20)} of memory`
        return output.result(estimate, () => `${count(steps, 'step')}, estimated at ${cost}.`)
      }

      const run = await follow(session, await session.call('runs.start', { recipe }))
      if (run.failure) throw WhetstoneError.from(run.failure)
      const { status, steps, tokens, seconds, peak_mb, device, kernels, before, after, data, warnings } = run
      const next = `\n\nTry it:     whetstone chat ${run.run}\nExport it:  whetstone export ${run.run} --out adapter.gguf`
      output.result(
        { run: run.run, status, steps, tokens, seconds, peak_mb, device, kernels, before, after, data, warnings },
        () => describeRun(run) + (run.checkpoint === null ? '' : next),
      )
    })
}
