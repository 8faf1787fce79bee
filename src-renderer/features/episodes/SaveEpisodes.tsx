import type { Run } from '@contract/run'
import { useMutation } from '@tanstack/react-query'
import { Save, Scale, ThumbsUp } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { datasetsQuery, queryClient } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { Button } from '../../components/Button'
import { Choice } from '../../components/Choice'
import { Dialog } from '../../components/Dialog'
import { FailureNotice } from '../../components/Notice'
import { agentOf } from '../agent/agent-draft'
import { type Draft, draft, updateDraft } from '../wizard/draft'
import { chooseDataset } from '../wizard/import-data'
import { splitForForm } from '../wizard/settings'

/** The wizard's answers that would set this run up again. */
async function setUpOf({ run, recipe }: Run): Promise<Draft['shelved']> {
  const { inherited } = splitForForm((await call('recipes.show', { run })).recipe)
  const tasks = (await queryClient.fetchQuery(datasetsQuery)).find(({ path }) => path === recipe.data)
  return {
    agent: agentOf(recipe)!,
    dataset: tasks?.id ?? null,
    from: recipe.from ?? null,
    settings: { ...inherited, method: recipe.method },
  }
}

/**
 * Saves a run's good episodes as an SFT or DPO dataset, and opens the wizard with that dataset selected. The agent that
 * the wizard held, or else the run's own, is shelved to go back to.
 */
export function SaveEpisodes({ run }: { run: Run }) {
  const [asking, setAsking] = useState(false)
  const saving = useMutation({
    async mutationFn(method: 'sft' | 'dpo') {
      const { dataset } = await call('episodes.save', { run: run.run, method })
      await queryClient.invalidateQueries(datasetsQuery)
      updateDraft({ agent: null, from: null, step: 'data', settings: {} })
      if (!draft.get().shelved) updateDraft({ shelved: await setUpOf(run) })
      chooseDataset(dataset)
      navigate(links.wizard)
    },
  })
  return (
    <>
      <Button icon={Save} busy={saving.isPending} onClick={() => setAsking(true)}>
        Save as a dataset
      </Button>
      {asking && (
        <Dialog title="Save the good episodes" onClose={() => setAsking(false)}>
          <div className="list">
            <Choice
              icon={ThumbsUp}
              name="As examples (SFT)"
              text="The best of each group, where it earned a reward."
              onClick={() => saving.mutate('sft')}
            />
            <Choice
              icon={Scale}
              name="As preferences (DPO)"
              text="The turn where a better and a worse episode parted."
              onClick={() => saving.mutate('dpo')}
            />
          </div>
          {saving.error && <FailureNotice failure={saving.error} />}
        </Dialog>
      )}
    </>
  )
}
