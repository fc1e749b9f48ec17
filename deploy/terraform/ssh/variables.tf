variable "servers" {
  description = "The nodes, by a name of your choice. A new name or address is a new machine."
  type = map(object({
    # The private IP that the node listens on.
    address = string
    zone    = optional(string)
    # What ssh dials, as [USER@]HOST or a name from its configuration. Default: the address.
    ssh = optional(string)
    # The name in its certificate. Default: the address.
    tls_name = optional(string)
  }))

  validation {
    condition     = length(var.servers) == 1 || (length(var.servers) >= 3 && length(var.servers) <= 30)
    error_message = "List one server, or from 3 to 30. A cluster of two needs both."
  }

  validation {
    condition = alltrue([
      for s in var.servers : can(cidrnetmask("${s.address}/32")) && can(regex("^[1-9]", s.address))
    ]) && length(distinct([for s in var.servers : s.address])) == length(var.servers)
    error_message = "Each server needs an IPv4 address of its own."
  }

  validation {
    condition = alltrue(flatten([
      for name, s in var.servers : [
        for word in [name, s.zone, s.ssh, s.tls_name] : word == null || can(regex("^\\w[\\w.@:-]{0,99}$", word))
      ]
    ]))
    error_message = "A server's name, zone, ssh and tls_name must each be one word, of letters, digits and . _ @ : -."
  }
}

variable "game_hosts" {
  description = "The game hosts, by a name of your choice. A new name or public address is a new machine, so rename one whose public address moves to another."
  type = map(object({
    # The private IP, on which Prometheus finds its metrics.
    address = string
    # The IP or name that players connect to.
    public_address = string
    region         = optional(string)
    # What ssh dials. Default: the address.
    ssh = optional(string)
  }))
  default = {}

  validation {
    condition     = length(var.game_hosts) <= 100
    error_message = "List at most 100 game hosts."
  }

  validation {
    condition = alltrue([
      for h in var.game_hosts : can(cidrnetmask("${h.address}/32")) && can(regex("^[1-9]", h.address))
    ]) && length(distinct([for h in var.game_hosts : h.address])) == length(var.game_hosts)
    error_message = "Each game host needs an IPv4 address of its own."
  }

  validation {
    condition     = length(distinct([for h in var.game_hosts : lower(h.public_address)])) == length(var.game_hosts)
    error_message = "Each game host needs a public_address of its own, by which it is found to be drained."
  }

  validation {
    condition = alltrue(flatten([
      for name, h in var.game_hosts : [
        for word in [name, h.public_address, h.region, h.ssh] : word == null || can(regex("^\\w[\\w.@:-]{0,99}$", word))
      ]
    ]))
    error_message = "A game host's name, public_address, region and ssh must each be one word, of letters, digits and . _ @ : -."
  }
}

variable "binary" {
  description = "The lobbynode binary for the machines' system. A new build is rolled out by the next apply."
  type        = string

  validation {
    condition     = try(fileexists(var.binary), false)
    error_message = "binary must be the path of a lobbynode binary for Linux; make dist builds one."
  }
}

variable "secret_file" {
  description = "A file from lobbynode keygen. Only its digest enters the state."
  type        = string

  validation {
    condition     = try(can(regex("^[^\r\n]{32,}$", trimspace(file(var.secret_file)))), false)
    error_message = "secret_file must be the path of a cluster secret: (umask 077; lobbynode keygen > secret)."
  }
}

variable "other_secret_file" {
  description = "A second secret to accept, during a rotation."
  type        = string
  default     = null

  validation {
    condition     = var.other_secret_file == null || try(can(regex("^[^\r\n]{32,}$", trimspace(file(var.other_secret_file)))), false)
    error_message = "other_secret_file must be the path of a cluster secret."
  }
}

variable "tls" {
  description = "PEM files: one certificate that names every server, its key, and its authority if that is private."
  type        = object({ cert_file = string, key_file = string, ca_file = optional(string) })
  default     = null

  validation {
    condition     = (var.tls == null) == var.allow_plain_http
    error_message = "Give either tls, or allow_plain_http = true for a private network or behind a proxy."
  }

  validation {
    condition     = var.tls == null || try(alltrue([for path in compact(values(var.tls)) : strcontains(file(path), "-----BEGIN ")]), false)
    error_message = "Each of tls's files must exist, and hold PEM."
  }
}

variable "allow_plain_http" {
  description = "Serve the API without TLS."
  type        = bool
  default     = false
  nullable    = false
}

variable "shards" {
  description = "The number of data shards to begin with. Leave it as it is after `lobbynode shards split`."
  type        = number
  default     = 8

  validation {
    condition     = contains(range(1, 257), var.shards)
    error_message = "shards must be a whole number from 1 to 256."
  }
}

variable "allow_exec" {
  description = "Directories or files on the game hosts that fleets may run."
  type        = list(string)
  default     = ["/srv"]

  validation {
    condition     = length(var.allow_exec) > 0 && alltrue([for path in var.allow_exec : startswith(path, "/")])
    error_message = "allow_exec needs at least one path, and each must be absolute."
  }
}

variable "ports" {
  description = "The game hosts' ports, such as { game = { first = 57000, last = 57100 } }. They are reserved from the ephemeral range."
  type = object({
    game    = optional(object({ first = number, last = number }))
    health  = optional(object({ first = number, last = number }))
    control = optional(number)
  })
  default = {}
}

variable "server_settings" {
  description = "More flags of lobbynode server, such as { guest_logins = true }."
  type        = any
  default     = {}
}

variable "agent_settings" {
  description = "More flags of lobbynode agent."
  type        = any
  default     = {}
}

variable "drain_seconds" {
  description = "How long the matches on a game host that is being removed may go on."
  type        = number
  default     = 1800

  validation {
    condition     = floor(var.drain_seconds) == var.drain_seconds && var.drain_seconds >= 0 && var.drain_seconds <= 86400
    error_message = "drain_seconds must be a whole number from 0 to 86400."
  }
}

variable "install_root" {
  description = "Where each machine keeps the program, its settings and its data. It is fixed once the cluster exists."
  type        = string
  default     = "/opt/lobbynode"

  validation {
    condition     = can(regex("^(/\\w[\\w.-]*){2,}$", var.install_root))
    error_message = "install_root must be a directory of its own, such as /opt/lobbynode, with no spaces and no slash at the end."
  }

  validation {
    condition     = var.commands != null || !can(regex("^/(home|root|tmp|var/tmp|run/user)(/|$)", var.install_root))
    error_message = "The units hide home and temporary directories from the service, so install_root must be elsewhere."
  }
}

variable "commands" {
  description = "Shell commands to use in place of systemctl. Starting a service that is running must do nothing."
  type        = object({ start = string, stop = string })
  default     = null
}

variable "ssh_options" {
  description = "More arguments for ssh, such as [\"-l\", \"admin\", \"-J\", \"bastion\"]."
  type        = list(string)
  default     = []
}

variable "sudo" {
  description = "Whether to use sudo, which must need no password. Set it to false if ssh logs in as root."
  type        = bool
  default     = true
}

variable "revision" {
  description = "Change it to visit every machine again, as after one was reinstalled."
  type        = string
  default     = ""
}
