import type { Command } from 'commander'
import { toFailure } from '../../../contract/errors'
import type { Run } from '../../../contract/run'
import { judgeOfReplies } from '../../../contract/scoring-recipe'
import { setOption, type Setting } from '../arguments'
import { askConsent, askJudgeConsent } from '../consent'
import { detach, notifyParent } from '../detach'
import { announceOwn, printRun } from '../follow'
import { withAnswers } from '../questions'
import { serveAsRank } from '../ranks'
import { readRecipe } from '../recipe-file'
import type { Session } from '../session'
import { count, duration, size } from '../text'
import { describeTrial } from '../trial-summary'

type Options = { set?: Setting[]; name?: string } & Partial<Record<'dryRun' | 'try' | 'detach' | 'yes', boolean>>

const DETACH_HELP = 'train in the background, where closing the terminal does not stop it'

export function addTrain(program: Command, session: Session): void {
  const { output } = session
  program
    .command('train')
    .description('train from a recipe; Ctrl-C saves a checkpoint and stops')
    .argument('[recipe]', 'a YAML file')
    .addOption(setOption())
    .option('--name <name>', "what to call the run; the data's name by default")
    .option('--dry-run', 'check the recipe and the data, and estimate time and memory')
    .option('--try', 'play one group of episodes, and train nothing')
    .option('--detach', DETACH_HELP)
    .option('--yes', "agree to the MCP servers, to a judge's address and to fetching pictures, without being asked")
    .action(async (file: string | undefined, options: Options) => {
      const recipe = await readRecipe(file, options.set ?? [])
      const { name } = options
      const asking = <Result>(call: (recipe: Record<string, unknown>) => Promise<Result>) =>
        withAnswers(session, recipe, call, { isRecipe: true, yes: options.yes })
      // Neither trains, so one rank's answer is enough.
      if ((options.dryRun || options.try) && session.launcher?.rank) return
      if (options.dryRun) {
        const estimate = await asking((recipe) => session.client.estimate(recipe, session.options))
        const { steps, estimated_seconds, estimated_mb, device, warnings, scoring_seconds, scored_rows } = estimate
        for (const warning of warnings) output.tell(`Warning: ${warning}`)
        const cost = `${duration(estimated_seconds)} and ${size(estimated_mb * 2 ** 20)} of memory`
        const parts = [
          estimate.teaching_seconds && `${duration(estimate.teaching_seconds)} for the teacher`,
          estimate.encoding_seconds && `${duration(estimate.encoding_seconds)} to encode the pictures`,
          scored_rows !== undefined && `${duration(scoring_seconds!)} to score ${count(scored_rows, 'held-out row')}`,
        ].filter(Boolean)
        const included = parts.length > 0 ? ` That includes ${parts.join(', and ')}.` : ''
        const where = device === 'cpu' ? 'CPU' : `GPU (${device})`
        const chosen = Object.entries(estimate.defaults ?? {}).filter(([key]) => recipe[key] == null)
        if (chosen.length > 0) output.tell(`Chosen for this run: ${chosen.map((entry) => entry.join(' ')).join(', ')}.`)
        return output.result(
          estimate,
          () => `${count(steps, 'step')}, estimated at ${cost}, on the ${where}.${included}`,
        )
      }

      if (recipe.environment === 'mcp')
        await askConsent(session, recipe.mcp_config, options.yes, { judge: recipe.judge })
      if (!session.launcher?.rank) await askJudgeConsent(session, judgeOfReplies(recipe), options.yes)
      if (options.try) {
        const trial = await asking((recipe) => session.call('episodes.try', { recipe }))
        return output.result(trial, () => describeTrial(trial))
      }
      if (await serveAsRank(session, options, recipe)) return
      if (options.detach) {
        const { run } = await asking((recipe) => session.call('runs.create', { recipe, name }))
        return detach(session, run)
      }
      const onQueued = (run: Run) => announceOwn(session, run)
      await asking((recipe) =>
        printRun(session, (options) => session.client.train(recipe, { ...options, name }), onQueued),
      )
    })

  program
    .command('resume <run>')
    .description('continue a run from its newest intact checkpoint')
    .option('--detach', DETACH_HELP)
    .action(async (run: string, options: { detach?: boolean }) => {
      if (await serveAsRank(session, options)) return
      if (options.detach) return detach(session, run)
      const onQueued = (queued: Run) => {
        void notifyParent(queued)
        announceOwn(session, queued)
      }
      try {
        await printRun(session, (options) => session.client.resume(run, options), onQueued)
      } catch (error) {
        await notifyParent(toFailure(error))
        throw error
      }
    })
}
