import type { Model } from '@contract/model'
import { useQuery } from '@tanstack/react-query'
import { Search } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { Button } from '../../components/Button'
import { Loaded, Section } from '../../components/Page'
import { Offers } from './Offers'

/** Searches Hugging Face for models. Nothing is sent to the hub until the user submits the form. */
export function HubSearch({ onAdded }: { onAdded?: ((model: Model) => void) | undefined }) {
  const [typed, setTyped] = useState('')
  const [query, setQuery] = useState('')
  const found = useQuery({
    queryKey: ['search', query],
    queryFn: async ({ signal }) => (await call('models.search', { query }, { signal })).offers,
    enabled: query !== '',
    staleTime: Infinity,
  })
  return (
    <Section title="Or search Hugging Face">
      <form
        className="row"
        role="search"
        onSubmit={(event) => {
          event.preventDefault()
          setQuery(typed.trim())
        }}
      >
        <input
          className="input"
          aria-label="Words to search for"
          placeholder="Such as: qwen coder gguf"
          maxLength={200}
          spellCheck={false}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <Button type="submit" icon={Search} disabled={typed.trim() === ''}>
          Search
        </Button>
      </form>
      {query && (
        <Loaded query={found}>
          {(offers) =>
            offers.length > 0 ? (
              <Offers offers={offers} onAdded={onAdded} />
            ) : (
              <p className="muted">No model has that in its name.</p>
            )
          }
        </Loaded>
      )}
    </Section>
  )
}
