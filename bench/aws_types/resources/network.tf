resource "aws_vpc" "app" {
  cidr_block = "10.0.0.0/16"
  tags       = local.tags
}

resource "aws_subnet" "app" {
  count             = 2
  vpc_id            = aws_vpc.app.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
  tags              = local.tags
}

resource "aws_internet_gateway" "app" {
  vpc_id = aws_vpc.app.id
  tags   = local.tags
}

resource "aws_route_table" "app" {
  vpc_id = aws_vpc.app.id
  tags   = local.tags
}

resource "aws_route" "app" {
  route_table_id         = aws_route_table.app.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.app.id
}

resource "aws_route_table_association" "app" {
  route_table_id = aws_route_table.app.id
  subnet_id      = aws_subnet.app[0].id
}

resource "aws_eip" "app" {
  tags = local.tags
}

resource "aws_nat_gateway" "app" {
  allocation_id = aws_eip.app.id
  subnet_id     = aws_subnet.app[0].id
  tags          = local.tags
}

resource "aws_security_group" "app" {
  vpc_id = aws_vpc.app.id
  tags   = local.tags
  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}

resource "aws_security_group_rule" "app" {
  security_group_id = aws_security_group.app.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_blocks       = ["10.0.0.0/16"]
}

resource "aws_lb" "app" {
  subnets         = aws_subnet.app[*].id
  security_groups = [aws_security_group.app.id]
  tags            = local.tags
}

resource "aws_lb_target_group" "app" {
  vpc_id   = aws_vpc.app.id
  protocol = "HTTP"
  port     = 80
  tags     = local.tags
}

resource "aws_lb_listener" "app" {
  load_balancer_arn = aws_lb.app.arn
  port              = 80
  tags              = local.tags
  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.app.arn
  }
}

resource "aws_route53_zone" "app" {
  name = "app.example"
  tags = local.tags
}

resource "aws_route53_record" "app" {
  zone_id = aws_route53_zone.app.zone_id
  name    = "www.app.example"
  type    = "A"
  ttl     = 300
  records = ["192.0.2.1"]
}

resource "aws_acm_certificate" "app" {
  domain_name       = "app.example"
  validation_method = "DNS"
  tags              = local.tags
}

resource "aws_cloudfront_distribution" "app" {
  enabled = true
  tags    = local.tags
  origin {
    origin_id   = "files"
    domain_name = "app-files.s3.eu-west-1.amazonaws.com"
  }
  default_cache_behavior {
    target_origin_id       = "files"
    allowed_methods        = ["GET", "HEAD"]
    cached_methods         = ["GET", "HEAD"]
    viewer_protocol_policy = "redirect-to-https"
    forwarded_values {
      query_string = false
      cookies {
        forward = "none"
      }
    }
  }
  restrictions {
    geo_restriction {
      restriction_type = "none"
    }
  }
  viewer_certificate {
    cloudfront_default_certificate = true
  }
}

resource "aws_api_gateway_rest_api" "app" {
  name = "app"
  tags = local.tags
}

resource "aws_apigatewayv2_api" "app" {
  name          = "app"
  protocol_type = "HTTP"
  tags          = local.tags
}
