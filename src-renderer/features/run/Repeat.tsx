/** "Repeat with changes": the wizard's settings form, prefilled from an existing run. */
import type { Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { Repeat2 } from 'lucide-react'
import { call } from '../../api/connection'
import { runQuery } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { IconButton } from '../../components/Button'
import { Loaded } from '../../components/Page'
import { splitForForm } from '../wizard/settings'
import { SettingsForm } from '../wizard/SettingsForm'

export function RepeatButton({ run }: { run: Run }) {
  return <IconButton label="Repeat with changes" icon={Repeat2} onClick={() => navigate(links.repeat(run.run))} />
}

export function RepeatPage({ id }: { id: string }) {
  const run = useQuery(runQuery(id))
  const written = useQuery({ queryKey: ['recipe', id], queryFn: () => call('recipes.show', { run: id }) })
  return (
    <div className="page wizard">
      <Loaded query={run}>
        {({ name, recipe: { method } }) => (
          <Loaded query={written}>
            {({ recipe }) => (
              <SettingsForm
                method={method}
                {...splitForForm(recipe)}
                lead={
                  <>
                    These are the settings of <span className="named">{name}</span>. Change any, and a new run starts as
                    that one did.
                  </>
                }
              />
            )}
          </Loaded>
        )}
      </Loaded>
    </div>
  )
}
