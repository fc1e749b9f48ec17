using System;
using System.Collections.Generic;
using System.Linq;

namespace Lobbynode.Client
{
    /// <summary>How to reach a cluster. A client reads these once, as it is made.</summary>
    public sealed class ClientOptions
    {
        /// <summary>The nodes' APIs, such as https://lobby.example.com. One load balancer will do.</summary>
        public IReadOnlyList<string> Nodes { get; set; } = Array.Empty<string>();
        /// <summary>The game's version. Players share rooms and matches only with the same one.</summary>
        public string Version { get; set; } = "";
        /// <summary>Events are raised and tasks finish only within <see cref="LobbyClient.Poll"/>. It is for a game with a loop of its own.</summary>
        public bool Polled { get; set; }
        /// <summary>How long a failing call is retried.</summary>
        public TimeSpan RetryFor { get; set; } = TimeSpan.FromSeconds(45);
        /// <summary>The longest RetryAfter that a call waits out. With a longer one it fails.</summary>
        public TimeSpan MaxRetryAfter { get; set; } = TimeSpan.FromSeconds(5);
        /// <summary>A node that is silent for this long is pinged, and after as long again is given up.</summary>
        public TimeSpan PingAfter { get; set; } = TimeSpan.FromSeconds(3);
    }

    // The cluster's addresses, and which of them is in use.
    sealed class Nodes
    {
        readonly string[] urls;
        int index;

        public readonly TimeSpan RetryFor, MaxRetryAfter, PingAfter;

        public Nodes(ClientOptions options)
        {
            urls = (options.Nodes ?? Array.Empty<string>()).Select(BaseUrl).Distinct().ToArray();
            if (urls.Length == 0) throw new ArgumentException("Nodes is empty; give at least one URL, such as http://127.0.0.1:7300");
            index = (int)(Chance.Fraction() * urls.Length); // to spread clients that all have the same list
            RetryFor = Checked(options.RetryFor, nameof(options.RetryFor), TimeSpan.Zero);
            MaxRetryAfter = Checked(options.MaxRetryAfter, nameof(options.MaxRetryAfter), TimeSpan.Zero);
            PingAfter = Checked(options.PingAfter, nameof(options.PingAfter), TimeSpan.FromMilliseconds(10));
        }

        public int Count => urls.Length;

        public string Current
        {
            get { lock (urls) return urls[index]; }
            set { lock (urls) index = Array.IndexOf(urls, value); }
        }

        public string After(string url) => urls[(Array.IndexOf(urls, url) + 1) % urls.Length];

        // Moves on from a node that failed. Many calls may fail on it at once, and only the first counts.
        public void Leave(string url)
        {
            lock (urls) if (url == urls[index]) Current = After(url);
        }

        static TimeSpan Checked(TimeSpan value, string name, TimeSpan least) =>
            value >= least && value <= TimeSpan.FromDays(1) ? value : throw new ArgumentException($"{name} must be from {least.TotalMilliseconds} ms to a day");

        static string BaseUrl(string text, int at)
        {
            // The error does not quote the text, as it may hold a password.
            if (!Uri.TryCreate(text?.Trim(), UriKind.Absolute, out var url) || url.Scheme is not ("http" or "https") || url.UserInfo + url.Query + url.Fragment != "")
                throw new ArgumentException($"Nodes[{at}] must be an http or https URL with no user or query, such as http://127.0.0.1:7300");
            return url.AbsoluteUri.TrimEnd('/');
        }
    }
}
