import type { Preferences } from '@contract/preferences'
import { useMutation } from '@tanstack/react-query'
import { useState } from 'react'
import { call } from '../../api/connection'
import { queryClient, settingsQuery } from '../../api/queries'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { Section } from '../../components/Page'
import { RowForm } from '../../components/RowForm'

const descriptions = {
  environment: 'The token in HF_TOKEN is used.',
  keychain: "A token is kept in the system's keychain.",
  file: 'A token is kept in a file that only you can read, since this computer has no keychain.',
}

export function HubToken({ storedIn }: { storedIn: Preferences['token'] }) {
  const [typed, setTyped] = useState('')
  const { mutate, error, isPending } = useMutation({
    mutationFn: (token: string | null) => call('settings.token', { token }),
    onSuccess(settings) {
      setTyped('')
      queryClient.setQueryData(settingsQuery.queryKey, settings)
    },
  })
  return (
    <Section title="Hugging Face token">
      <div className="card stack snug">
        <div className="row spread">
          <p className="muted" role="status">
            {storedIn
              ? descriptions[storedIn]
              : 'Only gated and private models need one. Make it under Access Tokens, in your Hugging Face settings.'}
          </p>
          {storedIn && storedIn !== 'environment' && <Button onClick={() => mutate(null)}>Forget it</Button>}
        </div>
        {!storedIn && (
          <RowForm onSubmit={() => mutate(typed)}>
            <input
              className="input"
              type="password"
              autoComplete="off"
              aria-label="Token"
              placeholder="hf_…"
              value={typed}
              onChange={({ target }) => setTyped(target.value)}
            />
            <Button type="submit" busy={isPending} disabled={typed.trim() === ''}>
              Keep it
            </Button>
          </RowForm>
        )}
      </div>
      {error && <FailureNotice failure={error} />}
    </Section>
  )
}
